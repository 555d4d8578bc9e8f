llm_sources += files('file.c', 'file_output.c', 'json.c', 'parallel.c', 'text.c')
