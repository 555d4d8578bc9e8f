unit_tests += {'data': files('data.c')}
