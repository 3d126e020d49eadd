"""The layouts, in the order in which they are tried."""

from crowdspark.inputs.layouts.long import LONG

LAYOUTS = {layout.name: layout for layout in (LONG,)}
