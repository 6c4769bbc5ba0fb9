"""The parts that the dashboards are made of. Only a number is ever drawn green."""

import warnings

with warnings.catch_warnings():
    # The SDK recommends its second schema, and the first is the one that every Grafana loads.
    warnings.filterwarnings("ignore", "Prefer using dashboardv2", DeprecationWarning)
    from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
    from grafana_foundation_sdk.builders import stat as stats
    from grafana_foundation_sdk.builders import table as tables
    from grafana_foundation_sdk.models import common as styles
    from grafana_foundation_sdk.models import dashboard as model
    from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from tools.dashboards.queries import of, once

SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
NO_DATA, NEUTRAL = "gray", "text"
_ALL = model.VariableOption(text="All", value="$__all")
_PAGES = {
    "Now": "/",
    "Incidents": "/incidents",
    "Coverage": "/coverage",
    "Review": "/review",
    "Runbooks": "/runbooks",
}
PROBE_PAGE = "/probes/${__data.fields.probe}"
EVIDENCE = PROBE_PAGE + "/evidence?layer=${__data.fields.layer}"


def _link(path):
    return dashboard.DashboardLink("Open in the watcher").url("${pages:raw}" + path)


def _panel(builder, number, title, description, unit, size):
    panel = builder.id(number).title(title).description(description).datasource(SOURCE)
    return panel.unit(unit).span(size[0]).height(size[1])


def _query(expression, name="A"):
    return prometheus.Dataquery().datasource(SOURCE).ref_id(name).expr(expression)


def stat(number, title, description, expression, *, page, unit="none", bad=None, width=4):
    """Zero is green and more is the colour `bad`. Without `bad`, the figure is not judged."""
    # Grafana gives a panel without data the colour of the first step.
    steps = [(None, NO_DATA), *([(0, "green"), (1e-9, bad)] if bad else [(0, NEUTRAL)])]
    thresholds = [model.Threshold(value, color) for value, color in steps]
    return (
        _panel(stats.Panel(), number, title, description, unit, (width, 4))
        # A range query would show the last value of a watcher that has died since.
        .with_target(_query(expression).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .graph_mode(styles.BigValueGraphMode.NONE)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(
            dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)
        )
        .no_value("No data")
        .data_links([_link(page)])
    )


def table(number, title, description, expression, *, value, page, unit="none", width=12, up=False):
    """A row for each series. `value` heads the figures, or is None to leave them out."""
    organize = {"excludeByName": {"Time": True, "Value": value is None}}
    panel = _panel(tables.Panel(), number, title, description, "string", (width, 8))
    if value:
        organize["renameByName"] = {"Value": value}
        panel.sort_by([common.TableSortByFieldState().display_name(value).desc(not up)])
        panel.override_by_field_type("number", [model.DynamicConfigValue("unit", unit)])
    return (
        panel.with_target(_query(expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig("organize", options=organize))
        .no_value("Nothing found, or no data")
        .data_links([_link(page)])
    )


def graph(
    number, title, description, lines, *, unit="none", width=12, step=None, page="/", bad=None
):
    """`lines` maps legends to queries. A gap in the data is a gap in the line."""
    panel = _panel(timeseries.Panel(), number, title, description, unit, (width, 8))
    for name, (legend, expression) in zip("ABCD", lines.items(), strict=False):
        panel.with_target(_query(expression, name).range().legend_format(legend))
    if step:
        panel.interval(step)
    if all("{{probe}}" in legend for legend in lines):
        page = "/probes/${__field.labels.probe}"
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    colors = dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC)
    if bad:  # that palette starts with green
        colors.mode(model.FieldColorModeId.SHADES).fixed_color(bad)
    return (
        panel.min(0)
        .span_nulls(False)
        .color_scheme(colors)
        .legend(legend.display_mode(styles.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
        .no_value("No data")
        .data_links([_link(page)])
    )


def _variable(name, label, query):
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def _choice(name, label, query):
    # Without a value for All, Grafana would send every name in one pattern.
    return _variable(name, label, query).multi(True).include_all(True).all_value(".*").current(_ALL)


def _marks():
    """A mark's series has its time as its value, which Grafana takes in milliseconds."""
    marks = (
        dashboard.AnnotationQuery().name("Marks").datasource(SOURCE).enable(True).icon_color("blue")
    )
    built = marks.expr(once(of("mark_timestamp_seconds"), "mark, probes") + " * 1000")
    return built.title_format("{{mark}}").text_format("Probes: {{probes}}").use_value_for_time(True)


def board(uid, title, description, panels, *, probes, since, refresh="1m"):
    """`probes` selects the series whose probes can be chosen."""
    address = (
        'query_result(label_replace(group by (instance) (up{job="watcher", instance=~"$watcher"}),'
        ' "url", "http://$1", "instance", "(.+)"))'
    )
    built = (
        dashboard.Dashboard(f"Watcher: {title}")
        .uid(f"watcher-{uid}")
        .description(description)
        .tags(["watcher"])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus")
        )
        .with_variable(_choice("watcher", "Watcher", 'label_values(up{job="watcher"}, instance)'))
        .with_variable(_choice("probe", "Probe", f"label_values({probes}, probe)"))
        .with_variable(
            _variable("pages", "Pages at", address)
            .description("Where links lead. Type another address if the watcher is behind a proxy.")
            .regex('/url="([^"]+)"/')
            .allow_custom_value(True)
        )
        .annotation(_marks())
        .link(
            dashboard.DashboardLink("Dashboards")
            .type(model.DashboardLinkType.DASHBOARDS)
            .tags(["watcher"])
            .as_dropdown(True)
        )
    )
    for name, path in _PAGES.items():
        built.link(_link(path).title(name).type(model.DashboardLinkType.LINK).target_blank(True))
    for panel in panels:
        built.with_panel(panel)
    return built.build()
