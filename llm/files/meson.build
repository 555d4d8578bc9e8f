llm_sources += files('family.c', 'gguf_read.c', 'gguf_write.c', 'hf_config_read.c', 'hf_folder.c', 'hf_rope.c',
  'metadata.c', 'open.c', 'recipe.c', 'safetensors.c', 'source.c')
