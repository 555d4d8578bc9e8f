// The driver of every matrix product with more than a few rows.
//
// A task is a strip of PANEL_COLUMNS columns of the result. For each chunk of each term's depth it
// encodes one panel of the right operand, which stays in the first cache while the left's rows stream
// past it. Each element's terms are added in one order, however the work is cut into tasks.
#include "matrix.h"

typedef struct product_job {
    const matrix_product *product;
    thread_scratch threads;
    int64_t rows, columns;
    // Each thread has a run of whole strips, cut into `parts` ranges of rows, and then some of the strips
    // that are left over, which are cut into `last_parts`.
    int64_t thread_count, whole_strips, parts, last_parts;
    int64_t thread_tasks;
} product_job;

// One panel's pass over a task's rows.
typedef struct sweep {
    const product_job *job;
    matrix_thread *own;
    matrix_area area; // of the result
    const matrix_left *left;
    int64_t place; // of the first row among the left's chunks and rows
    int steps;
    bool first, last; // of the task's sweeps
    fetch_list upcoming;
} sweep;

INLINE void run_tile(hone_precision arithmetic, int rows, int vectors, const sweep *pass, int row,
                     int column) {
    bool integers = arithmetic == HONE_PRECISION_INT8;
    bool first = pass->first;
    int64_t place = pass->place + row;
    float *totals = pass->own->sums + row * PANEL_COLUMNS + column;
    vf32 sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED_FOR (int i = 0; i < rows; i++)
        UNROLLED_FOR (int j = 0; j < vectors; j++)
            sums[i][j] = (vf32)((vi32){0} + (integers ? pass->left->starts[place + i] : 0));
    tile_multiply(arithmetic, rows, vectors,
                  (tile_operands){pass->left->words + place * CHUNK_STEPS, CHUNK_STEPS, 1,
                                  pass->own->panel + column, PANEL_COLUMNS, pass->steps},
                  sums);
    // The first sweep adds to zeros in place of the totals.
    static const float zeros[TILE_ROWS * PANEL_COLUMNS] __attribute__((aligned(CACHE_LINE)));
    const float *before = first ? zeros : totals;
    const float *row_scales = pass->left->scales;
    const float *column_scales = pass->own->scales + column;
    UNROLLED_FOR (int i = 0; i < rows; i++)
        UNROLLED_FOR (int j = 0; j < vectors; j++) {
            vf32 total = vec_load(before + i * PANEL_COLUMNS + j * LANES);
            if (integers)
                total = vec_fma(vec_from_integers((vi32)sums[i][j]) * vec_load(column_scales + j * LANES),
                                vec_splat(row_scales[place + i]), total);
            else
                total += sums[i][j];
            vec_store(totals + i * PANEL_COLUMNS + j * LANES, total);
        }
}

INLINE void run_tiles(hone_precision arithmetic, int rows, const sweep *pass, int row) {
    int column = 0;
    for (; column + TILE_COLUMNS <= pass->area.columns; column += TILE_COLUMNS)
        run_tile(arithmetic, rows, TILE_VECTORS, pass, row, column);
    for (; column < pass->area.columns; column += LANES)
        run_tile(arithmetic, rows, 1, pass, row, column);
}

static void store_transposed(const sweep *pass) {
    cpu_rows out = pass->job->product->out;
    matrix_area area = pass->area;
    for (int row = 0; row < area.rows; row += LANES) {
        square_transpose((const uint32_t *)pass->own->sums + row * PANEL_COLUMNS, LANES, area.columns,
                         pass->own->rows);
        for (int column = 0; column < area.columns; column++)
            rows_store(&out, area.column + column, area.row + row, area.rows - row,
                       vec_load(pass->own->rows + column * CHUNK_STEPS));
    }
}

// `columns` is a constant for a whole strip, which leaves its rows with no loop and few tests.
INLINE void store_columns(const sweep *pass, int first, int end, int columns) {
    const matrix_product *product = pass->job->product;
    cpu_rows out = product->out;
    cpu_rows addend = product->addend;
    matrix_area area = pass->area;
    const matrix_thread *own = pass->own;
    for (int row = first; row < end; row++)
        UNROLLED_FOR (int i = 0; i < PANEL_COLUMNS; i += LANES)
            if (i < columns)
                product_store(&out, &addend, area.row + row, area.column + i, columns - i,
                              vec_load(own->sums + row * PANEL_COLUMNS + i) + vec_load(own->shifts + i));
}

static void store_rows(const sweep *pass, int first, int count) {
    int end = MIN(first + count, pass->area.rows);
    if (pass->area.columns == PANEL_COLUMNS)
        store_columns(pass, first, end, PANEL_COLUMNS);
    else
        store_columns(pass, first, end, pass->area.columns);
}

// The last sweep stores rows as they are finished, so that waiting for them overlaps the next tile.
INLINE void run_sweep(hone_precision arithmetic, const sweep *pass) {
    const matrix_product *product = pass->job->product;
    bool storing = pass->last && !product->transposed;
    fetch_list upcoming = pass->upcoming;
    fetch_list out = storing ? fetch_list_of(&product->out, pass->area) : (fetch_list){0};
    fetch_list addend =
        storing && product->addend.data ? fetch_list_of(&product->addend, pass->area) : (fetch_list){0};
    int share = upcoming.rows * TILE_ROWS / pass->area.rows + 1;
    for (int row = 0, rows = 0; row < pass->area.rows; row += rows) {
        fetch_rows(&upcoming, share, false);
        fetch_rows(&out, TILE_ROWS, true);
        fetch_rows(&addend, TILE_ROWS, false);
        // The next tile's operand, and this one's totals.
        for (int i = 0; i < TILE_ROWS * CHUNK_STEPS; i += LINE_WORDS) {
            __builtin_prefetch(pass->left->words + (pass->place + row + TILE_ROWS) * CHUNK_STEPS + i);
            __builtin_prefetch(pass->own->sums + row * PANEL_COLUMNS + i);
        }
        int remaining = pass->area.rows - row;
        // Rows are padded to an even number. Two short tiles beat a whole one and a tiny one.
        rows = remaining == 7 || remaining == 8 || remaining <= 4 ? 4 : TILE_ROWS;
        if (remaining <= 2)
            run_tiles(arithmetic, rows = 2, pass, row);
        else if (rows == 4)
            run_tiles(arithmetic, 4, pass, row);
        else
            run_tiles(arithmetic, TILE_ROWS, pass, row);
        if (storing)
            store_rows(pass, row, rows);
    }
}

static void sweep_rows(const sweep *pass) {
    if (TILE_HAS_INT8 && pass->left->arithmetic == HONE_PRECISION_INT8)
        run_sweep(HONE_PRECISION_INT8, pass);
    else if (TILE_HAS_BF16 && pass->left->arithmetic == HONE_PRECISION_BF16)
        run_sweep(HONE_PRECISION_BF16, pass);
    else
        run_sweep(HONE_PRECISION_F32, pass);
}

static void encode_panel(const sweep *pass, const matrix_term *term, int64_t depth) {
    matrix_thread *own = pass->own;
    encoding how = {&term->right, term->left.arithmetic, true, 1, term->left.smoothing,
                    own->stage,   term->left.means};
    int columns = (int)round_up(pass->area.columns, LANES);
    if (term->left.form != LEFT_RIGHT_T) {
        encode_columns(&how, depth, pass->area.column, columns, own->panel, own->scales);
        return;
    }
    for (int column = 0; column < columns; column += LANES) {
        how.shifts = own->shifts + column;
        vec_store(own->scales + column, encode_rows(&how, pass->area.column + column, depth, own->rows));
        square_transpose(own->rows, LANES, pass->steps, own->panel + column);
    }
}

static fetch_list panel_source(const matrix_term *term, int64_t depth, matrix_area area) {
    int deep = chunk_depth(term->left.arithmetic);
    return fetch_list_of(&term->right, term->left.form == LEFT_RIGHT_T
                                           ? (matrix_area){area.column, depth, area.columns, deep}
                                           : (matrix_area){depth, area.column, deep, area.columns});
}

static matrix_area task_area(const product_job *job, int64_t task) {
    int64_t thread = task / job->thread_tasks;
    int64_t whole_tasks = job->whole_strips * job->parts;
    int64_t past = task % job->thread_tasks - whole_tasks;
    int64_t parts = past < 0 ? job->parts : job->last_parts;
    int64_t index = past < 0 ? (thread + 1) * whole_tasks + past
                             : (job->whole_strips * parts + past) * job->thread_count + thread;
    int64_t length = (int64_t)round_up(divide_up(job->rows, parts), LANES);
    int64_t row = index % parts * length;
    int64_t column = index / parts * PANEL_COLUMNS;
    return (matrix_area){row, column, (int)MIN(length, job->rows - row),
                         (int)MIN(PANEL_COLUMNS, job->columns - column)};
}

static fetch_list next_task_source(const product_job *job, int64_t task) {
    matrix_area area = task_area(job, task + 1);
    return area.columns > 0 ? panel_source(job->product->terms, 0, area) : (fetch_list){0};
}

static void product_task(const void *shared, int64_t task, int thread) {
    const product_job *job = shared;
    sweep pass = {job, scratch_for(job->threads, thread), task_area(job, task), .first = true};
    if (pass.area.rows <= 0 || pass.area.columns <= 0)
        return;
    for (int i = 0; i < pass.area.columns; i += LANES)
        vec_store(pass.own->shifts + i,
                  product_bias(job->product, pass.area.column + i, pass.area.columns - i));
    const matrix_term *end = job->product->terms + job->product->term_count;
    for (const matrix_term *term = job->product->terms; term < end; term++) {
        const matrix_left *left = pass.left = &term->left;
        pass.place = pass.area.row;
        for (int64_t depth = 0, next = 0; depth < left->depth; depth = next) {
            next = depth + chunk_depth(left->arithmetic);
            pass.steps = chunk_steps(left->arithmetic, left->depth - depth);
            pass.last = next >= left->depth && term + 1 == end;
            pass.upcoming = pass.last            ? next_task_source(job, task)
                            : next < left->depth ? panel_source(term, next, pass.area)
                                                 : panel_source(term + 1, 0, pass.area);
            encode_panel(&pass, term, depth);
            sweep_rows(&pass);
            pass.first = false;
            pass.place += left->padded_rows;
        }
    }
    if (job->product->transposed)
        store_transposed(&pass);
}

void matrix_multiply(const matrix_work *work, const matrix_product *product) {
    if (work->planning)
        return;
    if (product->terms[0].left.few) {
        dot_multiply(work, product);
        return;
    }
    int64_t threads = pool_threads(work->pool);
    product_job job = {product, work->threads, product->terms[0].left.rows,
                       product->transposed ? product->out.rows : product->out.columns};
    int64_t strips = divide_up(job.columns, PANEL_COLUMNS);
    int64_t last_strips = strips % threads;
    job.thread_count = threads;
    job.whole_strips = (strips - last_strips) / threads;
    job.parts = divide_up(job.rows, MATRIX_ROWS);
    job.last_parts = MAX(job.parts, threads / MAX(last_strips, 1));
    job.thread_tasks = job.whole_strips * job.parts + divide_up(last_strips * job.last_parts, threads);
    pool_run(work->pool, threads * job.thread_tasks, product_task, &job);
}
