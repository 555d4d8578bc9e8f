unit_tests += {'tokenizer': files('tokenizer.c')}
