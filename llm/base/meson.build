llm_sources += files('config.c', 'file.c', 'file_output.c', 'json.c', 'parallel.c', 'text.c')
