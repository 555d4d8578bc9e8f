// All of libhone-llm: open a model, train it, evaluate it, and generate. examples/train.c shows the way.
#ifndef HONE_LLM_H
#define HONE_LLM_H

#include <hone/data.h>
#include <hone/eval.h>
#include <hone/generate.h>
#include <hone/model.h>
#include <hone/runtime.h>
#include <hone/tokenizer.h>
#include <hone/train.h>

#endif
