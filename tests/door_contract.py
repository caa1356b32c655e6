"""An import-linter contract: from outside, a package is entered only through its __init__."""

from importlinter import Contract, ContractCheck, fields, output


class Doors(Contract):
    # "importer -> package", for a package that may use another's modules as its own.
    insiders = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        trespasses = []
        for imported in sorted(graph.modules):
            package = imported.rpartition(".")[0]
            if package.count(".") < 1 or graph.find_children(imported):
                continue
            rules = (rule.split(" -> ") for rule in self.insiders)
            allowed = [package, *(importer for importer, own in rules if own == package)]
            for importer in graph.find_modules_that_directly_import(imported):
                is_inside = any(f"{importer}.".startswith(f"{name}.") for name in allowed)
                lines = graph.get_import_details(importer=importer, imported=imported)
                if not is_inside and any(imported in line["line_contents"] for line in lines):
                    trespasses.append(f"{importer} imports {imported}")
        return ContractCheck(kept=not trespasses, metadata={"trespasses": trespasses})

    def render_broken_contract(self, check):
        for trespass in check.metadata["trespasses"]:
            output.print_error(f"{trespass}; import from the package, and export it there")
