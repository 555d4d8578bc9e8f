#include "llm/template/jinja.h"

#include "llm/template/evaluate.h"

struct jinja_template {
    jinja_block *arena;
    const jinja_node *statements;
};

typedef struct compilation {
    const char *source;
    jinja_template *compiled;
} compilation;

static void compile(jinja_run *run, void *user) {
    compilation *job = user;
    if (strlen(job->source) > JINJA_MAX_SOURCE)
        jinja_fail(run, "it is longer than %d bytes", JINJA_MAX_SOURCE);
    job->compiled = jinja_allocate(run, 1, sizeof *job->compiled);
    job->compiled->statements = jinja_parse(run, job->source);
    job->compiled->arena = run->arena;
}

jinja_template *jinja_compile(const char *source, hone_error *error) {
    jinja_run run;
    compilation job = {source};
    if (jinja_protect(&run, compile, &job, error))
        return job.compiled;
    jinja_arena_free(run.arena);
    return NULL;
}

void jinja_free(jinja_template *compiled) {
    if (compiled)
        jinja_arena_free(compiled->arena);
}

typedef struct rendering {
    const jinja_template *compiled;
    jinja_binder *bind;
    void *user;
    jinja_text text;
} rendering;

static void render(jinja_run *run, void *user) {
    rendering *job = user;
    jinja_scope *scope = jinja_new_scope(run, NULL);
    run->variables = &scope->variables;
    job->bind(run, run->variables, job->user);
    job->text = jinja_execute(run, jinja_new_scope(run, scope), job->compiled->statements);
}

bool jinja_render(const jinja_template *compiled, jinja_binder *bind, void *user, jinja_output *output,
                  hone_error *error) {
    jinja_run run;
    rendering job = {compiled, bind, user};
    output->text.count = output->origins.count = 0;
    bool ok = jinja_protect(&run, render, &job, error) &&
              text_append(&output->text, job.text.bytes, job.text.length, error) &&
              text_append(&output->origins, job.text.length ? (const char *)job.text.origins : "",
                          job.text.length, error);
    jinja_arena_free(run.arena);
    return ok;
}

void jinja_output_free(jinja_output *output) {
    free(output->text.items);
    free(output->origins.items);
    *output = (jinja_output){0};
}
