#include "reference.h"

void print_escaped(const char *text, const char *special, const char *escape) {
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? escape : "", *text);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*print)(void);
    } forms[] = {{"man", print_man_page},
                 {"bash", print_bash},
                 {"zsh", print_zsh},
                 {"fish", print_fish},
                 {"schema", print_schema}};
    for (size_t i = 0; count == 2 && i < sizeof forms / sizeof *forms; i++) {
        if (!strcmp(arguments[1], forms[i].name)) {
            forms[i].print();
            return fflush(stdout) || ferror(stdout);
        }
    }
    return 2;
}
