llm_sources += files('file.c', 'file_output.c', 'json.c', 'parallel.c', 'text.c')
llm_sources += files('config.c')
