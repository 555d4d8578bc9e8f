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
llm_deps += [dependency('libxxhash'), dependency('iconv'), cc.find_library('csv', has_headers: 'csv.h')]
