// The rows of the table that belong to KERNEL_FILE.
KERNEL_ROWS
