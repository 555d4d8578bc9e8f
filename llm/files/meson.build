llm_sources += files('family.c', 'gguf_read.c', 'gguf_write.c', 'hf_config.c', 'hf_folder.c', 'hf_rope.c',
  'hub.c', 'metadata.c', 'ollama.c', 'ollama_gemma.c', 'open.c', 'recipe.c', 'safetensors.c', 'source.c')

download_deps = [dependency('libcurl', required: get_option('download')),
                 dependency('libcrypto', required: get_option('download'))]
if download_deps[0].found() and download_deps[1].found()
  llm_sources += files('download.c')
  llm_deps += download_deps
else
  llm_sources += files('download_absent.c')
endif
