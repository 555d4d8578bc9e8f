"""<hone/generate.h> through ctypes, for what the command line does not print."""

import ctypes
from ctypes import POINTER, c_bool, c_double, c_float, c_int, c_int32, c_size_t, c_uint64, c_void_p

PRECISION_F32 = 1


def structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


GeneratorOptions = structure(
    size=c_size_t,
    adapters=c_void_p,
    adapter_count=c_size_t,
    chat=c_void_p,
    raw=c_bool,
    **dict.fromkeys(["precision", "cache_type", "context", "pass_tokens", "group", "neighbours"], c_int),
    memory_budget=c_uint64,
)
AnswerOptions = structure(
    size=c_size_t,
    repeat_penalty=c_double,
    repeat_last_n=c_int,
    top_k=c_int,
    **dict.fromkeys(["top_p", "min_p", "temperature"], c_double),
    seed=c_uint64,
    max_tokens=c_int,
    stops=c_void_p,
)
Prompt = structure(ids=POINTER(c_int32), count=c_size_t)
Answer = structure(text=c_void_p, length=c_size_t, ids=POINTER(c_int32), count=c_size_t)
Receiver = ctypes.CFUNCTYPE(c_bool, c_void_p, c_size_t, POINTER(Answer))
Error = structure(status=c_int, message=ctypes.c_char * 1020)


def sized(kind, **fields):
    return ctypes.byref(kind(size=ctypes.sizeof(kind), **fields))


def array(kind, items):
    return (kind * len(items))(*items)


class Generator:
    """A model at f32, from the library that was built beside the program."""

    def __init__(self, hone, model, **options):
        self.library = ctypes.CDLL(hone.program.parents[1] / "llm" / "libhone-llm.so")
        self.model = self.call("model_open", c_void_p, bytes(model), None)
        self.runtime = self.call("runtime_new", c_void_p, b'{"devices":[{"plugin":"cpu","threads":1}]}', None)
        chosen = sized(GeneratorOptions, precision=PRECISION_F32, **options)
        self.generator = self.call("generator_new", c_void_p, self.model, self.runtime, chosen)

    def call(self, name, kind, *arguments):
        function, error = getattr(self.library, f"hone_{name}"), Error()
        function.restype = kind
        result = function(*arguments, ctypes.byref(error))
        assert result, error.message
        return kind(result)

    def losses(self, ids, labels):
        losses = (c_float * len(ids))()
        sequence = array(c_int32, ids), array(c_int32, labels), c_size_t(len(ids))
        self.call("generator_score", c_bool, self.generator, *sequence, False, losses)
        return list(losses)

    def answers(self, prompts, max_tokens):
        answers = [None] * len(prompts)

        def receive(_, index, answer):
            if answer:
                answers[index] = answer[0].ids[: answer[0].count]
            return True

        listed = array(Prompt, [Prompt(array(c_int32, ids), len(ids)) for ids in prompts])
        options = sized(AnswerOptions, max_tokens=max_tokens)
        self.call(
            "generate",
            c_bool,
            self.generator,
            listed,
            c_size_t(len(prompts)),
            options,
            Receiver(receive),
            None,
        )
        return answers

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.hone_generator_free(self.generator)
        self.library.hone_runtime_free(self.runtime)
        self.library.hone_model_free(self.model)
