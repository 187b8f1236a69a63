"""The list of words that a trained model stores, from which it tells what it cannot honour."""

from collections.abc import Sequence

from tokenizers import Tokenizer

from humandiff.lexicon import known_words
from humandiff.text import DEFAULT_ENCODER, download

# The model mimes these or passes over them. Whoever names one expects to see it, so it is reported.
# Scenery, light and cameras are not: no result has any.
_PROPS = """
apron backpack bag ball baseball bat beer belt bench blade board book bottle box bracelet branch briefcase broom bus
button cab candle cane car cars cart cellphone chair coffee couch cup desk door earrings fireball glass gloves
guitar gun handbag handgun headphones hurdle jewellery jewelry katana lantern mirror mobile mug necklace obstacle phone
pistol racket rock rope scarf shelf smartphone snack socks soda sofa stone stool suitcase sword table tattoo taxi tea
teapot telephone torch treadmill truck umbrella watch wheel window wine
"""
# Captions have these only in figures of speech, as in "rabbits on" and "does bunny hops".
_FIGURATIVE = """
angel armchair baby band beaker bear bed bee bowl brick brush bunny butterfly cloth coin curtain cushion deck doll dog
donkey engine fan feather fence flamingo flask frog giant hare hoof hoop horn iphone kangaroo key king knight lager mare
mat moon net pen pint plant pole pony rabbit radio rag ram ring rocket rug sail screen settee shield slug snail starfish
stick stork tail tool tumbler tv whip whistle
"""
_NOT_PLURALS = "bears bowls fences hoofs hoops phones plants rams rings shields slugs sticks whips"
_OTHER_PEOPLE = """
audience couple crowd dancers friend friends gentlemen girls boys guys ladies men opponent partner people persons team
women two three four adults actors athletes characters doctors females humans males players runners soldiers
students workers buddy customer foe guests mate neighbors neighbour parents teammate
"""
_CREATURES = "animal|ape|bear|chicken|dinosaur|dog|elephant|fish|meerkat|monkey|mouse|snake|whale|zombie|superhero"
# Words that mean something else alone: the model acts like a bear, and cannot be one.
_PHRASES = (
    rf"(like|imitat\w+|mimic\w*|to be) (an? )?(begging |prairie )?({_CREATURES}|statue)",
    r"like michael jackson|michael jackson style|zombie walk|like (wings|paws|fins)|as a trunk",
    r"two (tone|toned|piece|footed)|three piece|(baseball|ball) (cap|hat)",
    r"pony tail|cable knit|board shorts|button (up|down)",
    r"(baby|powder|steel|ash|rose|bottle|wine|coffee|cherry|ruby|lemon|canary|bubblegum|hunter|chocolate|jet) "
    r"(blue|pink|green|red|yellow|brown|grey|gray|black|coloured)",
    r"salt and pepper|strawberry blonde|spaghetti strap|tree pose|pencil skirt|heather (grey|gray)|b boy",
    r"reading glasses|cycling shorts|fishing hat|shadow box",
)


def learnt_words(captions: Sequence[str], text_encoder: str = DEFAULT_ENCODER) -> list[str]:
    """What `humandiff.lexicon.unknown_words` needs to know of a model trained on `captions`."""
    # A word that is common enough to be one token is a real word, and not a slip for its neighbour.
    tokens = Tokenizer.from_file(str(download(text_encoder)[0])).get_vocab()
    dictionary = {token.removesuffix("</w>") for token in tokens if token.endswith("</w>")}
    props = (_PROPS + _FIGURATIVE).split()
    plurals = [f"{prop}s" for prop in props if f"{prop}s" not in _NOT_PLURALS.split()]
    return known_words(captions, _PHRASES, [*props, *plurals, *_OTHER_PEOPLE.split()], dictionary)
