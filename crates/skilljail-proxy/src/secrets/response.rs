//! Masks secrets in a response from one of their hosts: in its headers, and in its body as it
//! streams.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::Response;
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING,
};

use super::mask::Masker;
use crate::body::{BodyError, BoxedResponse, boxed};
use crate::failure::Withheld;

/// Deflate expands by at most about 1,000 times, so this bounds the memory of a decompression bomb.
const DECOMPRESS_STEP_BYTES: usize = 512;

struct MaskedBody {
    /// `None` once the server's body has ended.
    source: Option<Incoming>,
    decoder: Option<Decoder>,
    compressed: Bytes,
    masker: Masker,
}

/// Decompresses the body of a server that ignored `Accept-Encoding: identity`.
enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Deflate(ZlibDecoder<Vec<u8>>),
}

/// Call this before hop-by-hop headers are stripped: a server could name `Content-Encoding` in
/// `Connection`, and so hide that the body is compressed.
pub(crate) fn mask_response(
    response: Response<Incoming>,
    masker: Masker,
) -> Result<BoxedResponse, Withheld> {
    let (mut head, body) = response.into_parts();
    head.extensions.remove::<ReasonPhrase>();
    mask_headers(&mut head.headers, &masker);
    if body.is_end_stream() {
        return Ok(boxed(Response::from_parts(head, body)));
    }
    let decoder = Decoder::of(&head.headers)?;
    if decoder.is_some() {
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
    }
    let body = MaskedBody { source: Some(body), decoder, compressed: Bytes::new(), masker };
    Ok(boxed(Response::from_parts(head, body)))
}

fn mask_headers(headers: &mut HeaderMap, masker: &Masker) {
    let named: Vec<_> =
        headers.keys().filter(|name| masker.is_in_name(name.as_str())).cloned().collect();
    named.iter().for_each(|name| drop(headers.remove(name)));
    for value in headers.values_mut() {
        let mut text = value.as_bytes().to_vec();
        if masker.mask(&mut text) {
            *value = HeaderValue::from_bytes(&text).unwrap_or(HeaderValue::from_static("*"));
        }
    }
}

impl Decoder {
    fn of(headers: &HeaderMap) -> Result<Option<Decoder>, Withheld> {
        let codings = |name: HeaderName, plain: &[u8]| -> Vec<Vec<u8>> {
            let values = headers.get_all(name).into_iter();
            let listed = values.flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
            let names = listed.map(|coding| coding.trim_ascii().to_ascii_lowercase());
            names.filter(|name| !name.is_empty() && name != plain).collect()
        };
        let content = codings(CONTENT_ENCODING, b"identity");
        let content: Vec<&[u8]> = content.iter().map(Vec::as_slice).collect();
        match (&*content, codings(TRANSFER_ENCODING, b"chunked").is_empty()) {
            ([], true) => Ok(None),
            ([b"gzip" | b"x-gzip"], true) => Ok(Some(Self::Gzip(MultiGzDecoder::new(Vec::new())))),
            ([b"deflate"], true) => Ok(Some(Self::Deflate(ZlibDecoder::new(Vec::new())))),
            _ => Err(Withheld::UnsupportedEncoding),
        }
    }

    fn decompress(&mut self, compressed: &[u8]) -> io::Result<Vec<u8>> {
        let writer: &mut dyn Write = match self {
            Self::Gzip(decoder) => decoder,
            Self::Deflate(decoder) => decoder,
        };
        writer.write_all(compressed)?;
        writer.flush()?;
        Ok(std::mem::take(match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Deflate(decoder) => decoder.get_mut(),
        }))
    }

    fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(decoder) => decoder.finish(),
            Self::Deflate(decoder) => decoder.finish(),
        }
    }
}

impl MaskedBody {
    /// The next piece, which may be empty, or `None` at the end. Trailers are dropped.
    fn poll_piece(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Vec<u8>>, BodyError>> {
        if let Some(decoder) = self.decoder.as_mut().filter(|_| !self.compressed.is_empty()) {
            let step = self.compressed.split_to(self.compressed.len().min(DECOMPRESS_STEP_BYTES));
            return Poll::Ready(Ok(Some(self.masker.push(&decoder.decompress(&step)?))));
        }
        let Some(source) = &mut self.source else { return Poll::Ready(Ok(None)) };
        let piece = match ready!(Pin::new(source).poll_frame(context)).transpose()? {
            Some(frame) if self.decoder.is_some() => {
                self.compressed = frame.into_data().unwrap_or_default();
                Vec::new()
            }
            Some(frame) => self.masker.push(&frame.into_data().unwrap_or_default()),
            None => {
                self.source = None;
                let rest = self.decoder.take().map(Decoder::finish).transpose()?;
                [self.masker.push(&rest.unwrap_or_default()), self.masker.finish()].concat()
            }
        };
        Poll::Ready(Ok(Some(piece)))
    }
}

impl Body for MaskedBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        loop {
            match ready!(self.poll_piece(context))? {
                Some(piece) if piece.is_empty() => {}
                piece => return Poll::Ready(piece.map(|piece| Ok(Frame::data(piece.into())))),
            }
        }
    }
}
