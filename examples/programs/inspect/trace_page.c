#include "trace_page.h"

#include "../draw/html.h"
#include "describe.h"
#include "figures.h"

static void print_sequence(const Page *page, const char *name, const int32_t *tokens) {
    fprintf(page->out, "%-8s", name);
    for (int i = 0; i < page->trace->time; i++)
        print_escaped(page->out, glyph_of(page->trace, tokens[i]).text);
    fputc('\n', page->out);
}

static void print_prompt(const Page *page, const char *path, const char *prompt) {
    const ntx_info info = ntx_about(page->trace->model);
    FILE *out = page->out;
    Buffer model = {0};
    add_text(&model,
             "%s: %s, placement %s, layers %d, width %d, %.0f parameters. The prompt:", path,
             info.config->arch, info.config->placement, info.config->layers, info.config->width,
             (double)info.parameters);
    fputs("<p>", out);
    print_escaped(out, model.text);
    fputs("</p>\n<pre class=\"text\">\n", out); /* a browser drops this newline, not the prompt's */
    print_escaped(out, prompt);
    fputs("</pre>\n", out);
    free(model.text);
    if (!page->trace->source) return;
    fputs("<p>The architecture made this example of it:</p>\n<pre class=\"text\">", out);
    print_sequence(page, "source", page->trace->source);
    print_sequence(page, "tokens", page->trace->tokens);
    fputs("</pre>\n", out);
}

/* From white for no loss to orange for that of a blind guess, with the figure below */
static void print_losses(const Page *page) {
    const Trace *trace = page->trace;
    if (!is_finite(mean_loss(trace))) return;
    const double blind = log(ntx_about(trace->model).config->vocab + 1e-9);
    fprintf(page->out,
            "<h2>Each character's loss</h2>\n<p>In nats, given what comes before it. The mean is "
            "%.3f, and a blind guess would lose %.3f.</p>\n<p class=\"losses\">",
            mean_loss(trace), blind);
    for (int i = 0; i < trace->time; i++) {
        if (trace->targets[i] < 0) continue;
        fprintf(page->out, "<span style=\"background:rgba(230,159,0,%.2f)\">",
                fmin(1, trace->losses[i] / blind));
        print_escaped(page->out, glyph_of(trace, trace->targets[i]).text);
        fprintf(page->out, "<small>%.1f</small></span>", trace->losses[i]);
    }
    fputs("</p>\n", page->out);
}

static void print_sphere(const Page *page) {
    Buffer sentence = {0};
    summarize_sphere(&sentence, page->trace);
    if (!sentence.text) return;
    fputs("<h2>The sphere</h2>\n<p>", page->out);
    print_escaped(page->out, sentence.text);
    fputs("</p>\n", page->out);
    free(sentence.text);
}

static void print_tables(const Page *page) {
    const Trace *trace = page->trace;
    Buffer tables = {0};
    describe_stream(&tables, trace);
    describe_settings(&tables, trace->model);
    describe_parameters(&tables, trace->model);
    fputs("<h2>In numbers</h2>\n<pre>", page->out);
    print_escaped(page->out, tables.text);
    fputs("</pre>\n", page->out);
    free(tables.text);
}

void print_trace_page(FILE *out, const Trace *trace, const char *path, const char *prompt) {
    Page page = {.out = out, .trace = trace};
    label_positions(&page);
    begin_page(out, "normtx inspection",
               ".losses span{display:inline-block;min-width:24px;margin:0 1px 4px 0;"
               "text-align:center;font:17px/1.3 monospace;color:#000}\n"
               ".losses small{display:block;font-size:10px}\n");
    print_prompt(&page, path, prompt);
    print_losses(&page);
    print_streams(&page);
    print_gains(&page);
    print_sphere(&page);
    print_attention(&page);
    print_watched(&page);
    print_tables(&page);
    end_page(out);
}
