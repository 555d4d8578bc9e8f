llm_sources += files(
  'cache.c',
  'conversation.c',
  'csv_rows.c',
  'data.c',
  'encode.c',
  'fill.c',
  'fit.c',
  'input.c',
  'json_rows.c',
  'layout.c',
  'reader.c',
  'split.c',
  'spool.c',
  'store.c',
)

# libcsv installs no pkg-config file, so the dependency is only ever its wrap.
csv_dep = cc.find_library('csv', has_headers: 'csv.h', required: false)
if not csv_dep.found()
  csv_dep = dependency('libcsv')
endif
llm_deps += [csv_dep, dependency('libxxhash'), dependency('iconv')]
