"""How a figure's 13,824 Gaussians are shared out."""

# Each part's sections and their Gaussians. Slots are matched within a section, so none jumps between limbs.
SECTIONS = {
    "face": {"all": 2304},
    "hair": {"all": 1472},
    "hat": {"all": 320},
    "beard": {"all": 192},
    "glasses": {"all": 192},
    "upper": {"trunk": 2624, "left": 928, "right": 928},
    "hands": {"left": 352, "right": 352},
    "lower": {"left": 1728, "right": 1728},
    "feet": {"left": 352, "right": 352},
}
PARTS = tuple(SECTIONS)
SIZES = {part: sum(sections.values()) for part, sections in SECTIONS.items()}
