#include "scratch.h"

#include "llm/files/family.h"
#include "llm/files/gguf.h"
#include "llm/files/safetensors.h"

static hone_error error;
static const float values[] = {0, 1, 2, 3, 4, 5, 6, 7};
static const source_tensor tensors[] = {{{"norm"}, {HONE_F32, 1, 3}, true, values},
                                        {{"matrix"}, {HONE_F32, 2, 4}, false, values}};
static const tensor_stream stream = {tensors, COUNT_OF(tensors)};

static void write_samples(void) {
    metadata keys = {0};
    metadata_text words[] = {{"a\0b", 3}, {"", 0}};
    assert_ok(metadata_set_string(&keys, "general.architecture", "llama", &error) &&
              metadata_set_number(&keys, ".block_count", METADATA_U32, 7, &error) &&
              metadata_set_array(&keys, "words", METADATA_STRING, words, 2, &error) &&
              metadata_set_array(&keys, "scores", METADATA_F32, values, 3, &error) &&
              gguf_write("sample.gguf", &keys, &stream, &error) &&
              safetensors_write("sample.safetensors", &stream, &error));
    metadata_clear(&keys);
}

static void assert_has_the_tensors(const source *opened) {
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        const source_tensor *found = source_find(opened, tensors[i].name.text);
        assert_int_equal(found->vector, tensors[i].vector);
        assert_int_equal(found->shape.rows, tensors[i].shape.rows);
        assert_int_equal((uintptr_t)found->data % sizeof(float), 0);
        assert_memory_equal(found->data, values, hone_shape_bytes(tensors[i].shape));
    }
}

static void what_is_written_reads_back(void **state) {
    (void)state;
    write_samples();
    source *gguf = gguf_open("sample.gguf", &error),
           *safetensors = safetensors_open("sample.safetensors", &error);
    assert_ok(gguf && safetensors);
    assert_has_the_tensors(gguf);
    assert_has_the_tensors(safetensors);
    size_t count;
    const metadata_text *words = metadata_array(&gguf->metadata, "words", METADATA_STRING, &count);
    assert_int_equal(count, 2);
    assert_memory_equal(words[0].bytes, "a\0b", 4);
    assert_int_equal(metadata_integer(&gguf->metadata, "llama.block_count", 0), 7);
    assert_fails(source_check_output(gguf, "./sample.gguf", &error), "also an input");
    source_free(gguf);
    source_free(safetensors);
}

typedef source *opener(const char *path, hone_error *error);

static bool opens_within_its_file(opener *open_file, const char *bytes, size_t size) {
    remove("damaged"); // some file systems sync a file that is truncated
    FILE *file = fopen("damaged", "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
    source *opened = open_file("damaged", &error);
    for (size_t i = 0; opened && i < opened->tensors.count; i++) {
        const source_tensor *tensor = &opened->tensors.items[i];
        size_t offset = (uintptr_t)tensor->data - (uintptr_t)opened->files.items->mapping.data;
        assert_true(opened->buffers.count || offset + hone_shape_bytes(tensor->shape) <= size);
    }
    bool ok = opened;
    assert_true(ok || strstr(error.message, "damaged"));
    source_free(opened);
    return ok;
}

static void cut_files_are_refused_and_damaged_ones_do_no_harm(void **state) {
    (void)state;
    write_samples();
    for (int format = 0; format < 2; format++) {
        opener *open_file = format ? safetensors_open : gguf_open;
        size_t size;
        char *bytes = file_read(format ? "sample.safetensors" : "sample.gguf", &size, &error);
        assert_true(opens_within_its_file(open_file, bytes, size));
        for (size_t i = 0; i < size; i++) {
            assert_false(opens_within_its_file(open_file, bytes, i));
            char original = bytes[i];
            for (int damage = 0; damage < 3; damage++) {
                bytes[i] = "\xff\0009"[damage];
                opens_within_its_file(open_file, bytes, size);
            }
            bytes[i] = original;
        }
        free(bytes);
    }
}

static void overrides_are_typed_and_checked(void **state) {
    (void)state;
    metadata keys = {0};
    assert_ok(metadata_override(
        &keys, (const char *[]){"s=str:a:b=c", "n=int:-3", "f=float:0.5", "b=bool:true", NULL}, NULL,
        &error));
    assert_string_equal(metadata_string(&keys, "s", ""), "a:b=c");
    assert_int_equal(metadata_integer(&keys, "n", 0), -3);
    assert_true(metadata_number(&keys, "f", 0) == 0.5 && metadata_flag(&keys, "b", false));
    static const char *const wrong[][2] = {{"n=3", "KEY=TYPE:VALUE"},     {"n=int:1.5", "not an int"},
                                           {"n=str:x", "holds a number"}, {"n=long:1", "int, float"},
                                           {"b=bool:2", "true or false"}, {"f=float:nan", "not a float"}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(metadata_override(&keys, (const char *[]){wrong[i][0], NULL}, NULL, &error),
                     wrong[i][1]);
    metadata_clear(&keys);
}

static void names_translate_both_ways(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"llama", "model.layers.12.post_attention_layernorm.weight", "blk.12.ffn_norm.weight"},
        {"gemma2", "model.layers.0.post_attention_layernorm.weight", "blk.0.post_attention_norm.weight"},
        {"gemma2", "model.layers.0.pre_feedforward_layernorm", "blk.0.ffn_norm"},
        {"phi3", "model.layers.3.mlp.gate_up_proj.weight", "blk.3.ffn_up.weight"},
        {"qwen3", "model.layers.1.self_attn.q_norm.weight", "blk.1.attn_q_norm.weight"},
        {"qwen2", "model.norm.weight", "output_norm.weight"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const family *kind = family_of_type(cases[i][0], &error);
        assert_string_equal(family_gguf_name(kind, cases[i][1]).text, cases[i][2]);
        assert_string_equal(family_hf_name(kind, cases[i][2]).text, cases[i][1]);
        assert_string_equal(family_gguf_name(kind, "model.layers.0.mlp.experts.weight").text, "");
    }
}

static void k_is_interleaved_by_its_own_head_count(void **state) {
    (void)state;
    metadata keys = {0};
    assert_ok(metadata_override(&keys,
                                (const char *[]){"general.architecture=str:llama",
                                                 "llama.attention.head_count=int:2",
                                                 "llama.attention.head_count_kv=int:1", NULL},
                                NULL, &error));
    static const struct {
        const char *name;
        hone_shape shape;
        float expected[8];
    } cases[] = {{"blk.0.attn_q.weight", {HONE_F32, 8, 1}, {0, 2, 1, 3, 4, 6, 5, 7}},
                 {"blk.0.attn_k.bias", {HONE_F32, 1, 8}, {0, 4, 1, 5, 2, 6, 3, 7}},
                 {"blk.0.attn_k.weight.lora_b", {HONE_F32, 4, 2}, {0, 1, 4, 5, 2, 3, 6, 7}},
                 {"blk.0.attn_k.weight.lora_a", {HONE_F32, 4, 2}, {0, 1, 2, 3, 4, 5, 6, 7}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float rows[8];
        memcpy(rows, values, sizeof rows);
        assert_ok(family_reorder(&keys, cases[i].name, cases[i].shape, rows, ORDER_GGUF, &error));
        assert_memory_equal(rows, cases[i].expected, sizeof rows);
        assert_ok(family_reorder(&keys, cases[i].name, cases[i].shape, rows, ORDER_HF, &error));
        assert_memory_equal(rows, values, sizeof rows);
    }
    metadata_clear(&keys);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(cut_files_are_refused_and_damaged_ones_do_no_harm),
        cmocka_unit_test(overrides_are_typed_and_checked),
        cmocka_unit_test(names_translate_both_ways),
        cmocka_unit_test(k_is_interleaved_by_its_own_head_count),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
