unit_tests += {'sampler': files('sampler.c')}
