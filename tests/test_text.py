import open_clip
import pytest
import torch

from humandiff.text import TextEncoder, download, split_words

TEXTS = ["A woman in a RED dress, dancing!", "an 80-year-old man's café  T-shirt"]


@pytest.fixture(scope="module")
def encoder():
    return TextEncoder()


def test_features_equal_open_clips(encoder):
    model = open_clip.create_model("ViT-B-32-quickgelu", pretrained=str(download()[1])).eval()
    ids = open_clip.tokenize(TEXTS)
    with torch.no_grad():
        x = model.token_embedding(ids) + model.positional_embedding
        expected = model.ln_final(model.transformer(x, attn_mask=model.attn_mask))
    ours = encoder.encode_ids(encoder.tokenize(TEXTS))
    assert ours.mask.sum(1).tolist() == (ids.argmax(1) + 1).tolist()
    torch.testing.assert_close(ours.tokens[ours.mask], expected[ids > 0], atol=2e-4, rtol=1e-4)


def test_a_prompt_longer_than_the_context_is_read_to_its_end(encoder):
    opening = "very " * 90
    red, blue = encoder.encode(opening + "red"), encoder.encode(opening + "blue")
    assert red.tokens.shape == (1, 91 + 4, 512)
    assert (red.tokens[0, -2] - blue.tokens[0, -2]).norm() > 1


def test_the_null_condition_is_the_same_for_every_text(encoder):
    both = encoder.encode_ids(encoder.tokenize(TEXTS)).with_null()
    assert both.mask.sum(1)[2:].tolist() == [1, 1] and both.mask.sum(1)[0] > 5
    torch.testing.assert_close(both.tokens[2, 0], both.tokens[3, 0])


def test_a_word_is_read_as_if_it_stood_alone(encoder):
    words = ["red", "pirouetting", ",", *map(str, range(70)), "dress"]
    alone = encoder.encode_ids(encoder.tokenize(words))
    rows, ends = torch.arange(len(words)), alone.mask.sum(1) - 1
    expected = (alone.tokens[rows, ends] + alone.tokens[rows, ends - 1]) / 2**0.5
    torch.testing.assert_close(encoder.encode_words(words), expected, atol=2e-4, rtol=1e-4)


def test_case_hyphens_and_spacing_do_not_change_the_words():
    assert split_words("A  RED T-shirt - she’s 45!") == ["", "a", "red", "t", "shirt", "-", "she", "'", "s", "45", "!"]
