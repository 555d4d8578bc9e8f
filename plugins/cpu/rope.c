// The gradient of a turn is the turn back.
#include "rope.h"

enum { TASK_ELEMENTS = 16384 };

typedef struct rope_job {
    cpu_rows from, to;
    rope_table table;
    const int32_t *positions;
    float direction;
    int64_t task_rows;
} rope_job;

static void turn_task(const void *shared, int64_t task, int thread) {
    (void)thread;
    rope_job job = *(const rope_job *)shared;
    for (int64_t row = task * job.task_rows; row < MIN((task + 1) * job.task_rows, job.to.rows); row++) {
        const float *angles = rope_angles(&job.table, job.positions[row]);
        for (int64_t column = 0; column < job.to.columns; column += job.table.head_size)
            rope_turn(&job.table, angles, job.direction, rows_from(job.from, row, column),
                      rows_from(job.to, row, column));
    }
}

static void run(cpu_pool *pool, const hone_launch *launch) {
    const double *attribute = launch->attribute;
    bool back = launch->backward;
    rope_job job = {.from = rows_of(back ? launch->output_gradient[0] : launch->input[HONE_ROPE_X]),
                    .to = back ? rows_of_gradient(launch, HONE_ROPE_X) : rows_of(launch->output[0]),
                    .table = rope_table_of(launch->input[HONE_ROPE_TABLE], attribute[HONE_ROPE_HEAD_SIZE],
                                           attribute[HONE_ROPE_INTERLEAVED]),
                    .positions = hone_host_pointer(launch->input[HONE_ROPE_POSITIONS]->address),
                    .direction = back ? -1 : 1,
                    .task_rows = divide_up(TASK_ELEMENTS, launch->input[HONE_ROPE_X]->shape.columns)};
    pool_run(pool, divide_up(job.to.rows, job.task_rows), turn_task, &job);
}

const cpu_op ISA(cpu_rope) = {run, run};
