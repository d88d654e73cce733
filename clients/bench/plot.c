/* Draws a sweep as SVG: throughput against each of the two latencies, side by side. */
#include <math.h>
#include <string.h>

#include "clients/bench/report.h"
#include "clients/terminal.h"

enum {
    WIDTH = 960,
    HEIGHT = 420,
    PANEL_LEFT = 72,
    PANEL_STRIDE = 464,
    PANEL_WIDTH = 384,
    PANEL_TOP = 72,
    PANEL_HEIGHT = 288,
    PANEL_BOTTOM = PANEL_TOP + PANEL_HEIGHT,
    LABEL_SPACING = 22,
    MOST_TICKS = 6,
};

static const char style[] =
    "<style>\n"
    "text { font: 12px sans-serif; fill: #4b5563 }\n"
    ".title { font-size: 15px; font-weight: bold; fill: #111827 }\n"
    ".grid { stroke: #e5e7eb }\n"
    "polyline { fill: none; stroke-width: 2 }\n"
    "polyline.p50 { stroke: #0f766e } circle.p50, text.p50, tspan.p50 { fill: #0f766e }\n"
    "polyline.p99 { stroke: #c2410c; stroke-dasharray: 5 4 }\n"
    "circle.p99, tspan.p99 { fill: #c2410c }\n"
    "</style>\n";

/* From zero. */
struct axis {
    double step;
    int steps;
};

struct panel {
    const char *title;
    size_t distribution_offset; /* In struct figures. */
    int left;
    struct axis throughput;
    struct axis latency;
};

/* Rounds up to 1, 2, 5 or 10. */
static double round_multiple(double wanted)
{
    if (wanted <= 2)
        return wanted <= 1 ? 1 : 2;
    return wanted <= 5 ? 5 : 10;
}

static struct axis axis_covering(double largest)
{
    if (!(largest > 0) || !isfinite(largest))
        return (struct axis){1, 1};
    double decade = pow(10, floor(log10(largest / MOST_TICKS)));
    double step = decade * round_multiple(largest / MOST_TICKS / decade);
    return (struct axis){step, (int)ceil(largest / step)};
}

static double x_of(const struct panel *panel, double rate)
{
    return panel->left + PANEL_WIDTH * rate / (panel->throughput.step * panel->throughput.steps);
}

static double y_of(const struct panel *panel, double milliseconds)
{
    return PANEL_BOTTOM -
           PANEL_HEIGHT * milliseconds / (panel->latency.step * panel->latency.steps);
}

static double latency_of(const struct panel *panel, const struct point *point, bool tail)
{
    const struct distribution *seconds =
        (const void *)((const char *)&point->figures + panel->distribution_offset);
    return 1000 * (tail ? seconds->p99 : seconds->p50);
}

static void draw_axes(struct buffer *out, const struct panel *panel)
{
    for (int i = 0; i <= panel->latency.steps; i++) {
        double y = y_of(panel, i * panel->latency.step);
        buffer_printf(out, "<path class='grid' d='M%d %.1fh%d'/>", panel->left, y, PANEL_WIDTH);
        buffer_printf(out, "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n", panel->left - 8,
                      y + 4, i * panel->latency.step);
    }
    for (int i = 0; i <= panel->throughput.steps; i++) {
        double x = x_of(panel, i * panel->throughput.step);
        buffer_printf(out, "<path class='grid' d='M%.1f %dv%d'/>", x, PANEL_TOP, PANEL_HEIGHT);
        buffer_printf(out, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n", x,
                      PANEL_BOTTOM + 18, i * panel->throughput.step);
    }
    buffer_printf(out, "<text x='%d' y='%d' text-anchor='middle'>Output tokens a second</text>\n",
                  panel->left + PANEL_WIDTH / 2, PANEL_BOTTOM + 40);
    buffer_printf(out,
                  "<text x='%d' y='%d'>%s, ms: <tspan class='p50'>median</tspan> and "
                  "<tspan class='p99'>99th percentile (dashed)</tspan></text>\n",
                  panel->left, PANEL_TOP - 14, panel->title);
}

static void draw_series(struct buffer *out, const struct panel *panel, const struct point *points,
                        size_t count, bool tail)
{
    const char *class = tail ? "p99" : "p50";
    SCOPED_BUFFER corners = {0};
    double labelled_x = -INFINITY;
    for (const struct point *point = points; point < points + count; point++) {
        double x = x_of(panel, point_output_rate(point));
        double y = y_of(panel, latency_of(panel, point, tail));
        if (!isfinite(x) || !isfinite(y))
            continue;
        buffer_printf(&corners, "%.1f,%.1f ", x, y);
        buffer_printf(out,
                      "<circle class='%s' cx='%.1f' cy='%.1f' r='3.5'><title>%s</title></circle>\n",
                      class, x, y, point->label);
        if (!tail && fabs(x - labelled_x) >= LABEL_SPACING) {
            buffer_printf(out,
                          "<text class='p50' x='%.1f' y='%.1f' text-anchor='middle'>%g</text>\n", x,
                          y - 8, point->rate > 0 ? point->rate : point->concurrency);
            labelled_x = x;
        }
    }
    buffer_printf(out, "<polyline class='%s' points='%s'/>\n", class, buffer_string(&corners));
    out->failed |= corners.failed;
}

static void draw_panel(struct buffer *out, struct panel panel, const struct point *points,
                       size_t count)
{
    double fastest = 0;
    double slowest = 0;
    for (size_t i = 0; i < count; i++) {
        fastest = fmax(fastest, point_output_rate(&points[i]));
        slowest = fmax(slowest, latency_of(&panel, &points[i], true));
    }
    panel.throughput = axis_covering(fastest);
    panel.latency = axis_covering(slowest);
    draw_axes(out, &panel);
    draw_series(out, &panel, points, count, true);
    draw_series(out, &panel, points, count, false);
}

static void write_xml_text(struct buffer *out, const char *text)
{
    SCOPED_BUFFER printable = {0};
    terminal_append_text(&printable, text, strlen(text));
    for (const char *letter = buffer_string(&printable); *letter; letter++) {
        if (strchr("<>&", *letter))
            buffer_printf(out, "&#%d;", *letter);
        else
            buffer_append_byte(out, *letter);
    }
}

void report_write_svg(struct buffer *out, const struct target *target, const struct point *points,
                      size_t count)
{
    buffer_printf(out, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d'>\n%s", WIDTH,
                  HEIGHT, style);
    buffer_printf(out, "<rect width='%d' height='%d' fill='white'/>\n", WIDTH, HEIGHT);
    buffer_printf(out, "<text class='title' x='%d' y='28'>", PANEL_LEFT);
    write_xml_text(out, client_model(target->client));
    buffer_printf(out, ", %u in and %u out, by %s</text>\n", target->config->prompt_tokens,
                  target->config->output_tokens,
                  points[0].rate > 0 ? "requests a second" : "number of streams");

    const struct panel between_tokens = {
        .title = "Between tokens",
        .distribution_offset = offsetof(struct figures, between_tokens),
        .left = PANEL_LEFT,
    };
    const struct panel first_token = {
        .title = "First token",
        .distribution_offset = offsetof(struct figures, first_token),
        .left = PANEL_LEFT + PANEL_STRIDE,
    };
    draw_panel(out, between_tokens, points, count);
    draw_panel(out, first_token, points, count);
    buffer_append_string(out, "</svg>\n");
}
