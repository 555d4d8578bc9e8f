llm_sources += files('alphabet.c', 'api.c', 'cut.c', 'decode.c', 'draft.c', 'encode.c', 'folder_read.c', 'folder_write.c',
                     'learn.c', 'merge.c', 'normalize.c', 'read_json.c', 'read_sentencepiece.c', 'split.c', 'tokenizer.c',
                     'vocabulary.c')
llm_deps += [dependency('libpcre2-8'), dependency('libutf8proc'), dependency('libxxhash')]
