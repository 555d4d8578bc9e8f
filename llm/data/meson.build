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

# libcsv installs no pkg-config file. The dependency is its wrap, where that is needed or forced.
installed_csv = cc.find_library('csv', has_headers: 'csv.h', required: false)
wrapped_csv = dependency('libcsv', required: not installed_csv.found())
llm_deps += [wrapped_csv.found() ? wrapped_csv : installed_csv, dependency('libxxhash'), dependency('iconv')]
