unit_tests += {'base': files('base.c'), 'formats': files('formats.c')}
