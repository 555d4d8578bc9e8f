llm_sources += files('batch.c', 'checkpoint.c', 'choose.c', 'eval_answers.c', 'eval_loss.c',
  'identity.c', 'metrics.c', 'optimizer.c', 'order.c',
  'outputs.c', 'ranks.c', 'run.c', 'storage.c', 'trainer.c')
