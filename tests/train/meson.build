unit_tests += {'train-order': files('order.c'), 'train-trainer': files('trainer.c')}
