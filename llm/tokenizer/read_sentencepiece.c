// tokenizer.model: the protocol buffer of sentencepiece_model.proto.
#include "llm/tokenizer/draft.h"
#include "llm/tokenizer/keys.h"

enum { MODEL_PIECES = 1, MODEL_TRAINER, MODEL_NORMALIZER };
enum { PIECE_TEXT = 1, PIECE_SCORE, PIECE_KIND };
enum { TRAINER_ALGORITHM = 3, ALGORITHM_BPE = 2 };
enum { NORMALIZER_CHARACTER_MAP = 2, NORMALIZER_SPACE_PREFIX };
enum { WIRE_NUMBER, WIRE_EIGHT_BYTES, WIRE_BYTES, WIRE_FOUR_BYTES = 5 };

typedef struct field {
    uint64_t name;
    uint64_t number;
    metadata_text bytes;
} field;

static bool read_number(metadata_text *rest, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64 && rest->length; shift += 7) {
        unsigned char byte = *rest->bytes++;
        rest->length--;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_field(metadata_text *rest, field *next, hone_error *error) {
    uint64_t tag;
    bool ok = read_number(rest, &tag);
    unsigned wire = tag % 8;
    *next = (field){tag / 8};
    uint64_t size = wire == WIRE_EIGHT_BYTES ? 8 : wire == WIRE_FOUR_BYTES ? 4 : 0;
    if (!size)
        ok = ok && (wire == WIRE_NUMBER || wire == WIRE_BYTES) &&
             read_number(rest, wire == WIRE_NUMBER ? &next->number : &size);
    if (!ok || size > rest->length)
        return HONE_FAIL(error, HONE_INVALID, "it is cut off, or is no SentencePiece model");
    next->bytes = (metadata_text){rest->bytes, size};
    *rest = (metadata_text){rest->bytes + size, rest->length - size};
    return true;
}

// Leaves *found as it is where the message lacks the field.
static bool find_field(metadata_text message, uint64_t name, field *found, hone_error *error) {
    for (field next; message.length;) {
        if (!read_field(&message, &next, error))
            return false;
        if (next.name == name)
            *found = next;
    }
    return true;
}

static bool read_piece(draft *found, metadata_text message, hone_error *error) {
    field text = {.bytes = {""}};
    field score = {0};
    field kind = {.number = TOKEN_NORMAL};
    draft_token *token = draft_token_at(found, (double)found->tokens.count, error);
    if (!token || !find_field(message, PIECE_TEXT, &text, error) ||
        !find_field(message, PIECE_SCORE, &score, error) || !find_field(message, PIECE_KIND, &kind, error))
        return false;
    token->text = text.bytes;
    token->kind = kind.number <= TOKEN_BYTE ? (token_kind)kind.number : TOKEN_UNUSED;
    if (score.bytes.length == sizeof token->score)
        memcpy(&token->score, score.bytes.bytes, sizeof token->score);
    return true;
}

bool draft_read_sentencepiece(draft *found, const char *bytes, size_t size, hone_error *error) {
    field algorithm = {0};
    field character_map = {0};
    field space_prefix = {.number = true};
    bool ok = true;
    field next;
    for (metadata_text rest = {bytes, size}; ok && rest.length;) {
        ok = read_field(&rest, &next, error);
        if (ok && next.name == MODEL_PIECES)
            ok = read_piece(found, next.bytes, error);
        else if (ok && next.name == MODEL_TRAINER)
            ok = find_field(next.bytes, TRAINER_ALGORITHM, &algorithm, error);
        else if (ok && next.name == MODEL_NORMALIZER)
            ok = find_field(next.bytes, NORMALIZER_CHARACTER_MAP, &character_map, error) &&
                 find_field(next.bytes, NORMALIZER_SPACE_PREFIX, &space_prefix, error);
    }
    if (ok && (algorithm.number != ALGORITHM_BPE || character_map.bytes.length))
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "hone has only SentencePiece's BPE, without normalisation rules");
    found->add_bos = true;
    return ok &&
           metadata_set_number(found->keys, KEY_SPACE_PREFIX, METADATA_BOOL, space_prefix.number != 0, error);
}
