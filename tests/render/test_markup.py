"""Whatever text goes into an element comes out of Python's HTML parser as that text."""

from html.parser import HTMLParser

from west_memreport.render.markup import joined, tag

TEXT = "</b><script>\"'&amp; <!--"


def events(markup):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.append((name, dict(attributes)))
    parser.handle_data = found.append
    parser.feed(markup)
    return found


def test_text_stays_text_in_content_attributes_and_classes():
    markup = tag(f"b.{TEXT}", joined(TEXT, [[TEXT, 0], None]), data_name=TEXT)
    assert events(markup) == [("b", {"class": TEXT, "data-name": TEXT}), f"{TEXT}0{TEXT}"]


def test_markup_that_text_was_added_to_is_text():
    assert events(tag("p", tag("b") + TEXT)) == [("p", {}), f"<b></b>{TEXT}"]


def test_only_false_and_none_leave_an_attribute_out():
    markup = tag("p", a=True, b=False, c=None, d=0, e="")
    assert events(markup) == [("p", {"a": None, "d": "0", "e": ""})]
