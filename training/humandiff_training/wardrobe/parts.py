"""How a figure's 13,824 Gaussians are shared out."""

# Each part's sections and their Gaussians. Slots are matched within a section, so none jumps between limbs.
SECTIONS = {
    "face": {"all": 2176},
    "hair": {"all": 1408},
    "hat": {"all": 320},
    "beard": {"all": 192},
    "glasses": {"all": 192},
    "upper": {"trunk": 2752, "left": 864, "right": 864},
    "hands": {"left": 320, "right": 320},
    "lower": {"left": 1856, "right": 1856},
    "feet": {"left": 352, "right": 352},
}
PARTS = tuple(SECTIONS)
SIZES = {part: sum(sections.values()) for part, sections in SECTIONS.items()}
