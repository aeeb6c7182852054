"""The chat page's models, settings, documents, search and archives."""

import json

import pytest
from browsing import SCREENSHOTS, press, say
from playwright.sync_api import expect

import agent_scripts as scripts
import scripted_model
from encoder_models import ENCODERS
from harness import PATIENCE, Server
from mock_hub import hub  # noqa: F401


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    made = tmp_path_factory.mktemp("library")
    (made / "duck.gguf").symlink_to(model)
    (made / "bert.gguf").symlink_to(ENCODERS / "bert/model.gguf")
    scripted_model.write_gguf(made / "agent.gguf", scripts.SCRIPTS)
    return made


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder / "agent.gguf", "-c", 8192, "-ub", 64) as running:
        yield running


def sent_with(page, text):
    with page.expect_request("**/chat/completions") as sent:
        say(page, text)
    return sent.value.post_data_json


def pick(page, button, name, kind, data):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files({"name": name, "mimeType": kind, "buffer": data})


def pdf_of(browser, html):
    with browser.new_page() as printed:
        printed.set_content(html)
        return printed.pdf()


def pdf_with_a_named_character_map():
    """It says "Ducks 日本" in Shift JIS, in a font that it does not hold."""
    japanese = "/CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >>"
    text = "BT /Latin 12 Tf 9 9 Td (Ducks) Tj /Japanese 12 Tf <93fa967b> Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 /Resources << /Font << /Latin 5 0 R /Japanese 6 0 R >> >> >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R >>",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        "<< /Type /Font /Subtype /Type0 /BaseFont /Mincho /Encoding /90ms-RKSJ-H /DescendantFonts [7 0 R] >>",
        f"<< /Type /Font /Subtype /CIDFontType0 /BaseFont /Mincho {japanese} /FontDescriptor 8 0 R >>",
        "<< /Type /FontDescriptor /FontName /Mincho /Flags 4 >>",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 9\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<< /Size 9 /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def test_looking_loads_nothing_and_the_chosen_model_answers(page, folder):
    with Server(None, "--models-dir", folder, "-c", 2048) as server:
        page.goto(server.url)
        press(page, "agent")
        expect(page.locator("#model-list .name")).to_have_text(["agent", "duck"])
        assert server.loaded() == []
        press(page, "duck")
        expect(page.locator("#memory-caption")).to_be_visible()
        page.reload()
        expect(page.locator("#model")).to_have_text("duck")
        say(page, "Hi")
        expect(page.locator(".figures")).to_contain_text("duck · ")
        assert server.loaded() == ["duck"]


def test_a_download_reports_and_joins_the_list(page, folder, hub):  # noqa: F811
    hub.repositories["org/goose"] = {"goose-Q8_0.gguf": (folder / "agent.gguf").read_bytes()}
    with Server(None, "--models-dir", folder, "-c", 2048) as server:
        page.goto(server.url)
        press(page, "agent")
        page.get_by_label("Model to download").fill("org/absent")
        press(page, "Download")
        expect(page.locator("#pull-status")).to_contain_text("403")
        hub.answering.clear()
        page.get_by_label("Model to download").fill("org/goose:Q8_0")
        press(page, "Download")
        expect(page.locator("#pull-progress")).to_be_visible()
        page.screenshot(path=SCREENSHOTS / "models.png")
        hub.answering.set()
        expect(page.locator("#pull-status")).to_have_text("org/goose:Q8_0 is ready.")
        page.locator("#model-list button", has_text="org/goose").click()
        say(page, "Hi")
        expect(page.locator(".assistant .text")).to_have_text(scripts.ANSWER)


def test_a_cancelled_download_can_be_started_again(page, folder, hub):  # noqa: F811
    hub.repositories["org/goose"] = {"goose-Q8_0.gguf": (folder / "agent.gguf").read_bytes()}
    hub.answering.clear()
    with Server(None, "--models-dir", folder, "-c", 2048) as server:
        page.goto(server.url)
        press(page, "agent")
        page.get_by_label("Model to download").fill("org/goose:Q8_0")
        press(page, "Download")
        assert hub.reached.wait(PATIENCE)
        page.locator("#pull-cancel").click()
        expect(page.locator("#pull-status")).to_contain_text("Cancelled")
        expect(page.locator("#model-list .name")).to_have_text(["agent", "duck"])
        hub.answering.set()
        press(page, "Download")
        expect(page.locator("#pull-status")).to_have_text("org/goose:Q8_0 is ready.")


def test_only_the_settings_that_are_set_are_sent(page, server):
    page.goto(server.url)
    press(page, "Settings")
    page.get_by_label("Temperature").fill("0")
    page.get_by_label("Effort").select_option("low")
    page.get_by_label("Top-p").fill("7")
    press(page, "Done")
    page.get_by_label("Top-p").fill("")
    press(page, "Done")
    expect(page.locator("#open-settings")).to_contain_class("changed")
    page.reload()
    sent = sent_with(page, "Hi")
    assert (sent["temperature"], sent["reasoning_effort"], "top_p" in sent) == (0, "low", False)
    page.locator("#open-settings").click()
    press(page, "Use the defaults")
    press(page, "Done")
    assert "temperature" not in sent_with(page, "Hi")


def test_documents_reach_the_model_as_text(page, browser, server):
    page.goto(server.url)
    pick(page, "Attach", "a.ts", "video/mp2t", "\ufefflet утка = '<b>';\r\n".encode())
    pick(
        page,
        "Attach",
        "b.pdf",
        "application/pdf",
        pdf_of(browser, "<meta charset=utf-8>Über ducks<p style='break-before: page'>Утки"),
    )
    expect(page.locator("#attachments summary")).to_contain_text(["a.ts", "b.pdf 2 pages"])
    assert [part["text"] for part in sent_with(page, "Read")["messages"][0]["content"]] == [
        "<file name=\"a.ts\">\nlet утка = '<b>';\r\n\n</file>\n",
        '<file name="b.pdf">\nÜber ducks\n\nУтки\n</file>\n',
        "Read",
    ]
    expect(page.locator(".figures")).to_contain_text("tokens at")
    page.reload()
    page.locator(".user summary").first.click()
    expect(page.locator(".user pre").first).to_contain_text("'<b>'")


def test_a_document_whose_text_cannot_be_read_is_refused(page, browser, server):
    page.goto(server.url)
    for name, kind, data, cause in [
        ("blank.pdf", "application/pdf", pdf_of(browser, "<hr>"), "holds no text"),
        ("cut.pdf", "application/pdf", b"%PDF-1.4\n", "damaged PDF"),
        ("japanese.pdf", "application/pdf", pdf_with_a_named_character_map(), "character map 90ms-RKSJ-H"),
        ("old.txt", "text/plain", "café".encode("latin-1"), "UTF-8"),
    ]:
        pick(page, "Attach", name, kind, data)
        expect(page.locator("#notice")).to_contain_text(cause)
    expect(page.locator("#attachments")).to_be_hidden()


def test_progress_shows_while_the_prompt_is_read(page, server):
    """The page is handed the server's stream only up to its second report of progress."""
    page.add_init_script("""{
      const real = fetch;
      globalThis.fetch = async (path, options) => {
        const response = await real(path, options);
        if (!path.endsWith("completions")) return response;
        const events = (await response.text()).split("\\n\\n").filter((event) => event.includes("prompt_progress"));
        const bytes = new TextEncoder().encode(events[1] + "\\n\\n");
        return new Response(new ReadableStream({ start: (stream) => stream.enqueue(bytes) }));
      };
    }""")
    page.goto(server.url)
    page.get_by_label("Message", exact=True).fill("q" * 1000)
    page.keyboard.press("Enter")
    expect(page.locator(".figures")).to_contain_text("Read ")
    assert 0 < page.get_by_label("Reading the prompt").evaluate("bar => bar.value") < 1


def test_search_export_and_import(page, browser, server):
    page.goto(server.url)
    for questions in (["First", "A Café by the weir"], ["Second"]):
        press(page, "New chat")
        for question in questions:
            say(page, question)
    for query, titles in [("WEIR cafe", ["First"]), ("goose", []), ("", ["Second", "First"])]:
        page.get_by_label("Search conversations").fill(query)
        expect(page.locator("nav .title")).to_have_text(titles)
    with page.expect_download() as download:
        press(page, "Export")
    archive = download.value.path().read_bytes()

    with browser.new_page() as other:
        other.goto(server.url)
        circular = json.loads(archive)
        message = circular["conversations"][1]["messages"][0]
        message["parent"] = message["id"]
        for data, cause in [
            (b"[]", "not an export"),
            (b'{"version": 3}', "later version"),
            (json.dumps(circular).encode(), "2 is damaged"),
        ]:
            pick(other, "Import", "a.json", "application/json", data)
            expect(other.locator("#notice")).to_contain_text(cause)
        expect(other.locator("nav .title")).to_have_text([])
        for _ in range(2):
            pick(other, "Import", "a.json", "application/json", archive)
            expect(other.locator("nav .title")).to_have_text(["Second", "First"])
        with other.expect_download() as download:
            press(other, "Export")
        assert json.loads(download.value.path().read_bytes()) == json.loads(archive)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_everything_fits_a_phone(page, server, scheme):
    page.set_viewport_size({"width": 360, "height": 680})
    page.emulate_media(color_scheme=scheme)
    page.goto(server.url)
    pick(page, "Attach", "a" * 90 + ".txt", "text/plain", b"quack")
    say(page, "What does it say?")
    expect(page.locator(".figures")).to_contain_text("tokens at")
    for name, part in [(None, "main"), ("#model", "#models"), ("#open-settings", "#settings"), ("#menu", "aside")]:
        if name:
            page.locator(name).click()
        box = page.locator(part).bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 360
        assert page.locator(part).evaluate("part => part.scrollWidth <= part.clientWidth")
        page.screenshot(path=SCREENSHOTS / f"phone-{scheme}-{part.strip('#')}.png")
        page.keyboard.press("Escape")
