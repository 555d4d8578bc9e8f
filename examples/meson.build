executable('train', 'train.c', dependencies: llm_dep)
