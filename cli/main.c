/* Parses the command line, and gives help. */
#include "cli.h"
#include "files.h"

#include <errno.h>
#include <math.h>

enum { RUN = 1, BENCH = 2, INSPECT = 4, RULES = 8, CONVERT = 16, CHECK = 32 };
enum { RUNNING = RUN | BENCH, COMPARING = CONVERT | CHECK, READING = RUNNING | COMPARING | INSPECT };

typedef struct {
    const char *name;
    unsigned bit;
    void (*perform)(const Arguments *arguments);
    const char *operands, *summary, *examples;
} Command;

static const Command commands[] = {
    {"run", RUN, command_run, " MODEL", "Run a model once, and show or save its outputs",
     "  planish run model.onnx -i image.npy\n"
     "  planish run bert.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o results\n"},
    {"convert", CONVERT, command_convert, " IN OUT", "Simplify a model, verify the result, and write it",
     "  planish convert model.onnx small.onnx\n"
     "  planish convert model.onnx fixed.onnx --opset 13 --shape image=1,3,224,224\n"},
    {"check", CHECK, command_check, " A [B]", "Compare two models, or one with its own optimised form",
     "  planish check model.onnx small.onnx -i image.npy\n"
     "  planish check model.onnx --precision fast -i image.npy\n"},
    {"bench", BENCH, command_bench, " MODEL", "Time a model",
     "  planish bench model.onnx --shape image=1,3,224,224 --threads 2 --profile\n"},
    {"inspect", INSPECT, command_inspect, " MODEL", "Describe a model, even one that cannot run",
     "  planish inspect model.onnx --json\n"
     "  planish inspect model.onnx --backend onednn\n"
     "  planish inspect model.onnx --html model.html --shape image=1,3,224,224\n"},
    {"rules", RULES, command_rules, "", "List the rewrite rules, which --skip can leave out", "  planish rules\n"},
};

typedef struct {
    const char *name;
    const char *value; /* NULL if it takes none */
    unsigned commands;
    const char *help;
} Option;

static const Option options[] = {
    {"--html", "FILE", INSPECT, "write a page with the rewriting, a profile, and the graph, which needs Graphviz"},
    {"--no-profile", NULL, INSPECT, "write that page without running the model"},
    {"-i", "[NAME=]FILE", READING, "an input, as .npy or ONNX .pb; with none, inputs are seeded random values"},
    {"-o", "DIR", RUN, "write each output to DIR/NAME.npy"},
    {"--profile", NULL, BENCH, "also give the time of each step and each kernel"},
    {"--seconds", "S", BENCH | INSPECT, "how long to measure (default: 1)"},
    {"--opset", "N", CONVERT, "the version of ONNX's operators to write (default: the source's)"},
    {"--layout", "nhwc|nchw", COMPARING, "the order of axes for images among the inputs and outputs"},
    {"--no-verify", NULL, CONVERT, "do not run the two models to compare them"},
    {"--shape", "NAME=DIMS", READING, "an input's shape, as 1,3,224,224, 1x3x224x224 or [N, 3, H, W]"},
    {"--input", "NAME", READING, "cut the graph: start at this tensor"},
    {"--output", "NAME", READING, "cut the graph: stop at this tensor"},
    {"--weights", "FILE", READING, "the weights, for formats that keep them apart"},
    {"--signature", "KEY", READING, "the signature, for formats that have several"},
    {"--skip", "RULE", READING, "leave out a rewrite rule"},
    {"--threads", "N", READING, "how many to run on (default: as many as the process may use)"},
    {"--precision", "NAME", RUNNING | CHECK | INSPECT,
     "f32 (default); fast, which multiplies in scaled int16; or bf16, with onednn"},
    {"--backend", "NAME", RUNNING, "cpu (default); onednn; or reference, which is slow and rewrites nothing"},
    {"--backend", "NAME", INSPECT, "show the regions of cpu, onednn or reference, and why it left nodes unclaimed"},
    {"--json", NULL, READING | RULES, "print the result as JSON"},
};

static void print_overview(FILE *stream) {
    fputs("Planish compiles trained neural networks and runs them on the CPU.\n\n"
          "Usage: planish COMMAND [MODEL] [OPTION]...\n"
          "       planish [COMMAND] --help\n"
          "       planish --version\n\nCommands:\n",
          stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n", stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fputs(commands[i].examples, stream);
    fputs("\nEnvironment:\n"
          "  NO_COLOR     if not empty, turns colours off on a terminal\n"
          "  PLANISH_ISA  forces the kernels of one instruction set, such as avx2\n",
          stream);
    fputs("\nExit status: 0 done, 1 failed, 2 wrong usage.\n", stream);
}

static void print_help(const Command *command) {
    printf("%s.\n\nUsage: planish %s%s [OPTION]...\n\nOptions:\n", command->summary, command->name, command->operands);
    for (const Option *option = options; option < options + COUNT_OF(options); option++)
        if (option->commands & command->bit)
            printf("  %-18s  %s\n", format_text("%s %s", option->name, option->value ? option->value : ""),
                   option->help);
    printf("  %-18s  %s\n", "-h, --help", "show this help");
    printf("\nExamples:\n%s", command->examples);
}

static bool is(const char *word, const char *text) { return strcmp(word, text) == 0; }

static bool asks_for_help(const char *word) { return is(word, "--help") || is(word, "-h"); }

static const char *hint(const char *word, const char *const *names, int count) {
    const char *nearest = planish_nearest_name(word, names, count);
    return nearest ? format_text(" (did you mean '%s'?)", nearest) : "";
}

static const Command *find_command(const char *name) {
    const char *names[COUNT_OF(commands) + 3] = {"help", "--help", "--version"};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        if (is(commands[i].name, name)) return &commands[i];
        names[i + 3] = commands[i].name;
    }
    die(EXIT_USAGE, "there is no command '%s'%s; see 'planish --help'", name, hint(name, names, COUNT_OF(names)));
}

static const char *commands_text(unsigned bits) {
    const char *text = "";
    for (int i = 0; i < COUNT_OF(commands); i++) {
        if (!(bits & commands[i].bit)) continue;
        bits &= ~commands[i].bit;
        text = format_text("%s%s%s", text, !*text ? "" : bits ? ", " : " and ", commands[i].name);
    }
    return text;
}

static const Option *find_option(const Command *command, const char *word) {
    const char *name = format_text("%.*s", (int)strcspn(word, "="), word);
    const char *names[COUNT_OF(options) + 1] = {"--help"};
    int count = 1;
    unsigned takers = 0;
    for (const Option *option = options; option < options + COUNT_OF(options); option++) {
        if (option->commands & command->bit) names[count++] = option->name;
        if (!is(option->name, name)) continue;
        if (option->commands & command->bit) return option;
        takers |= option->commands;
    }
    if (takers) die(EXIT_USAGE, "%s has no option '%s', which is for %s", command->name, name, commands_text(takers));
    die(EXIT_USAGE, "%s has no option '%s'%s; see 'planish %s --help'", command->name, name, hint(name, names, count),
        command->name);
}

static double parse_seconds(const char *text) {
    char *end;
    const double seconds = strtod(text, &end);
    if (end == text || *end || !isfinite(seconds) || seconds < 0)
        die(EXIT_USAGE, "--seconds must be a number that is not negative, not '%s'", text);
    return seconds;
}

/* The extension keeps a slip of the operands from overwriting a model. */
static const char *parse_page(const char *path) {
    if (has_extension(path, ".html") || has_extension(path, ".htm")) return path;
    die(EXIT_USAGE, "--html needs a file whose name ends in .html, not '%s'", path);
}

static void apply_option(Arguments *arguments, const char *name, const char *value) {
    planish_error error;
    arguments->has_backend |= is(name, "--backend");
    if (is(name, "-i"))
        arguments->input_files[arguments->input_file_count++] = value;
    else if (is(name, "-o"))
        arguments->output_folder = value;
    else if (is(name, "--profile"))
        arguments->profile = true;
    else if (is(name, "--html"))
        arguments->page = parse_page(value);
    else if (is(name, "--no-profile"))
        arguments->skips_profile = true;
    else if (is(name, "--json"))
        arguments->json = true;
    else if (is(name, "--seconds"))
        arguments->seconds = parse_seconds(value);
    else if (is(name, "--no-verify"))
        check(planish_options_set(arguments->options, "verify", "false", &error), &error);
    else if (planish_options_set(arguments->options, name + strlen("--"), value, &error))
        die(EXIT_USAGE, "%s", error.message);
}

/* Gives the last word that the option took. */
static char **parse_option(const Command *command, char **word, Arguments *arguments) {
    const Option *option = find_option(command, *word);
    const char *value = strchr(*word, '=');
    if (value && !option->value) die(EXIT_USAGE, "%s takes no value", option->name);
    value = value ? value + 1 : option->value ? *++word : "";
    if (!value) die(EXIT_USAGE, "%s needs a value: %s %s", option->name, option->name, option->value);
    apply_option(arguments, option->name, value);
    return word;
}

/* `words` ends with NULL. */
static void perform(const Command *command, char **words, int count) {
    for (char **word = words; *word && !is(*word, "--"); word++)
        if (asks_for_help(*word)) {
            print_help(command);
            return;
        }

    Arguments arguments = {.input_files = allocate((size_t)count, sizeof(char *)), .seconds = 1};
    planish_error error;
    check(planish_options_create(&arguments.options, &error), &error);
    bool options_ended = false;
    for (char **word = words; *word; word++) {
        if (!options_ended && is(*word, "--"))
            options_ended = true;
        else if (!options_ended && **word == '-')
            word = parse_option(command, word, &arguments);
        else if (command->bit & READING && !arguments.model)
            arguments.model = *word;
        else if (command->bit & COMPARING && !arguments.second)
            arguments.second = *word;
        else
            die(EXIT_USAGE, "'%s' is one argument too many; see 'planish %s --help'", *word, command->name);
    }
    if (command->bit & READING && !arguments.model)
        die(EXIT_USAGE, "%s needs a model; see 'planish %s --help'", command->name, command->name);
    if (command->bit == CONVERT && !arguments.second)
        die(EXIT_USAGE, "convert needs a file to write; see 'planish convert --help'");
    command->perform(&arguments);
    planish_options_free(arguments.options);
}

int main(int argc, char **argv) {
    if (argc < 2) return print_overview(stderr), EXIT_USAGE;
    if (is(argv[1], "help") && argc > 2)
        print_help(find_command(argv[2]));
    else if (is(argv[1], "help") || asks_for_help(argv[1]))
        print_overview(stdout);
    else if (is(argv[1], "--version"))
        printf("planish %s\n", planish_version());
    else
        perform(find_command(argv[1]), argv + 2, argc - 2);
    if (fflush(stdout) || ferror(stdout)) die(EXIT_FAILURE, "cannot write the result: %s", strerror(errno));
    return EXIT_SUCCESS;
}
