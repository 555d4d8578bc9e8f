llm_sources += files('config.c', 'drift.c', 'export.c', 'fit.c', 'folder_output.c', 'quantize.c',
  'init.c', 'init_vocabulary.c', 'transformers.c', 'weights.c')
