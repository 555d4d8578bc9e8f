llm_sources += files('adapter.c', 'adapter_format.c', 'adapter_gguf.c', 'adapter_peft.c', 'architecture.c',
  'attention_state.c', 'forward.c', 'invent.c', 'model.c', 'network.c', 'passes.c', 'placement.c', 'preset.c', 'rope.c',
  'settings.c', 'targets.c', 'trained.c', 'weights.c')
