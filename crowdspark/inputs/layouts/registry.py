"""The layouts, in the order in which they are tried. A new export is one file and one entry."""

from crowdspark.inputs.layouts.appen import APPEN
from crowdspark.inputs.layouts.label_studio import LABEL_STUDIO
from crowdspark.inputs.layouts.long import LONG
from crowdspark.inputs.layouts.mturk import MTURK
from crowdspark.inputs.layouts.prodigy import PRODIGY
from crowdspark.inputs.layouts.sagemaker import SAGEMAKER
from crowdspark.inputs.layouts.toloka import TOLOKA
from crowdspark.inputs.layouts.wide import SNORKEL, WIDE

LAYOUTS = {
    layout.name: layout
    for layout in (MTURK, TOLOKA, APPEN, LABEL_STUDIO, SAGEMAKER, PRODIGY, SNORKEL, WIDE, LONG)
}
