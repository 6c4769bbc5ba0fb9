"""What import-linter's contracts cannot say."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle_even_inside_functions():
    graph = grimp.build_graph("watcher", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "watcher.runner" in [*TopologicalSorter(imports).static_order()]
