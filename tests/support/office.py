"""Small Office files and single-file saves."""

from email.message import EmailMessage
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile


def saved(document):
    """Return the bytes of a workbook or a presentation."""
    document.save(file := BytesIO())
    return file.getvalue()


def docx(body, header=""):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        )
        if header:
            archive.writestr("word/header1.xml", f'<w:hdr xmlns:w="{namespace}">{header}</w:hdr>')
    return file.getvalue()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def mhtml(url, html, parts=()):
    """`parts` has the address, the subtype and the text of each further part."""
    message = EmailMessage()
    message["Snapshot-Content-Location"] = url
    for address, subtype, text in [(url, "html", html), *parts]:
        headers = [f"Content-Location: {address}"]
        message.add_related(text, subtype=subtype, cte="quoted-printable", headers=headers)
    return message.as_bytes()
