from ._data.splits import Split as Split
from ._data.splits import dataset_names as dataset_names
from ._data.splits import load_split as load_split
from ._plots.convergence import plot_convergence as plot_convergence
from ._plots.convergence import plot_study_convergence as plot_study_convergence
from ._study.results import StudyResults as StudyResults
from ._study.study import Study as Study
from ._study.study import built_in_studies as built_in_studies
