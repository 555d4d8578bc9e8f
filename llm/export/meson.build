llm_sources += files('config.c', 'drift.c', 'export.c', 'fit.c', 'folder_output.c', 'quantize.c',
  'transformers.c', 'weights.c')
