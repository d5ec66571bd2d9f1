"""A small study of finished tables, with awkward names and every kind of missing sample."""

import pytest

from traplake.cli import main
from traplake.study_file import create_study

FORMULA = '=HYPERLINK("x")'
MARKUP = "</script><img src=x onerror=alert(1)>"

# 007, NA and =1+1 have estimates. NOPHOTO has reads only, NOREADS a count only, and LOST nothing.
FILES = {
    "samples": f"""sample_code,site,latitude,longitude,placed_on,collected_on,status,notes
007,Åsa,57.2,14.8,2022-06-01,2022-06-08,dry,"{FORMULA.replace('"', '""')}"
NA,Åsa,57.2,14.8,2022-07-01,2022-07-15,wet,{{=1+1}}
=1+1,{MARKUP},59.9,17.6,2023-06-01,2023-06-06,dry,-12
NOPHOTO,Åsa,57.2,14.8,2022-08-01,2022-08-08,dry,
NOREADS,Åsa,57.2,14.8,2022-09-01,2022-09-08,dry,
LOST,Åsa,57.2,14.8,2022-10-01,2022-10-08,dry,
""",
    "read_table": """otu,007,NA,=1+1,NOPHOTO
fly1,9000,500,0,800
fly2,300,0,0,0
fly3,40,7000,2000,0
wasp,700,0,900,600
vague,0,30,0,0
moose,5000,0,0,0
""",
    "read_taxa": """otu,phylum,class,order,family,genus,species,sequence
fly1,Arthropoda,Insecta,Diptera,Phoridae,Megaselia,Megaselia rufipes,AAATTTAAATTT
fly2,Arthropoda,Insecta,Diptera,Phoridae,Megaselia,,CCCTTTCCCTTT
fly3,Arthropoda,Insecta,Diptera,Sciaridae,,,GGGTTTGGGTTT
wasp,Arthropoda,Insecta,Hymenoptera,Braconidae,,,ATTATTATTATT
vague,Arthropoda,Insecta,Diptera,,,,ACCACCACCACC
moose,Chordata,Mammalia,Artiodactyla,Cervidae,Alces,Alces alces,GCCGCCGCCGCC
""",
    "counts": "sample,count\n007,140\nNA,56\n=1+1,25\nNOREADS,30\n",
}


def run_study(folder, files, **settings):
    """A study of these inputs, given by their text."""
    (folder / "inputs").mkdir(parents=True)
    for name, text in files.items():
        (folder / "inputs" / f"{name}.csv").write_text(text, "utf-8")
    create_study(folder, {"inputs": {name: f"inputs/{name}.csv" for name in files}, **settings})
    with pytest.raises(SystemExit) as ended:
        main(["run", str(folder)])
    assert not ended.value.code
    return folder
