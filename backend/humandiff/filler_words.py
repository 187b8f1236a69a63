"""English words that ask for nothing that a figure could show or do, and so never earn a warning."""

_GRAMMAR = """
a about above across after afterward afterwards again against all almost along already also although always am among an
and any anything are aren around as at away back be because been before behind being below between both briefly but by
can cannot could d did didn do does doesn doing don done down during each either else entirely etc even eventually ever
every few finally first for from fully further had has have having he her here hers herself him himself his how however
i if in initially instead into is isn it its itself just last lastly later least less let like likely ll m mainly many
may maybe me meanwhile might more most mostly much must my near nearly next no nor not now o occasionally of off often
on once one only onto or other otherwise our out over own partially partly perhaps please possibly primarily probably
quite rather re really s same several shall she should simply simultaneously since slightly so some something sometimes
somewhat soon still subsequently such t than thank thanks that the their them themselves then there these they this
those though through throughout thus till to too toward towards under until up upon us ve very via w was we well were
what when where whereas which while whilst who whom whose why will with within without would yet you your
"""
_IRREGULAR_PASTS = """
began begun bent came caught drank drove fell flew fought gave given gone got held kept knelt lay leapt made ran rose
said sat saw seen shook shot shown slept spoke spun stood swam swept swung taken threw told took went wore worn
"""
_DESCRIBING = """
accentuates add adding adds adorned angle apparent apparently appear appearance appeared appears approximately aspect
attired based beginning bit bring busy clad clear clearly color colored colors colour coloured colours combined
complement complemented complementing complete completes consist consisting consists continuous continuously convey
conveying conveys costume creating decked define demonstrates demonstrating depict depicted depicting describe described
description detail details display displayed displaying displays distinct duration effect emphasizing end engaged
engages engaging ensemble entire evident execute executes executing exhibits exudes exuding featuring final fit fitting
follow followed following foreground frame frames garment garments general give help hue impression include included
including indicate indicates indicating involve involving keep kind kitted length little look looking looks looped
looping loops lot maintain maintained maintaining maintains manner matching minutes moderate moment motion move movement
movements need needs notable noticeable observed occasional okay overall pair paired part particular perspective picture
place portrayed portrays positioned present proceeds quality ready recognisable recognizable remain remaining repeat
repeated repeatedly repeating repeats repetitive resolution return returning returns reveal revealing reveals scene
second seconds see seemingly seems series shade show showcasing showing significant similar sort sporting start starting
style styled subtle suggest suggesting suggests thing time times today tone type typical using variety various video
view viewer visible want way wear
"""
FILLER = frozenset(f"{_GRAMMAR} {_IRREGULAR_PASTS} {_DESCRIBING}".split())
