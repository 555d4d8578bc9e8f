llm_sources += files('batch.c', 'budget.c', 'checkpoint.c', 'choose.c', 'eval_answers.c', 'eval_loss.c',
  'identity.c', 'metrics.c', 'optimizer.c', 'order.c',
  'outputs.c', 'ranks.c', 'recovery.c', 'run.c', 'storage.c', 'trainer.c')
