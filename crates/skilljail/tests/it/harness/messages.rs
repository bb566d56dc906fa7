//! The Messages API's wire format, served on loopback.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};

use serde_json::{Value, json};

use super::http;

/// A request's body, and where to send the content blocks that answer it.
pub type Question = (Value, Sender<Vec<Value>>);

/// Serves the API and returns its port. Each request goes to `events`, after `wrap` has made it an event.
pub fn serve<E: Send + 'static>(events: Sender<E>, wrap: fn(Question) -> E) -> u16 {
    http::listen(move |mut connection| {
        let received = connection.request()?;
        if received.head.split([' ', '?']).nth(1) != Some("/v1/messages") {
            return connection.respond("404 Not Found", "application/json", "{}");
        }
        let request: Value = serde_json::from_slice(&received.body)?;
        let (reply, content) = mpsc::channel();
        // If the test has ended, this drops `reply`, and so the wait fails.
        let _ = events.send(wrap((request.clone(), reply)));
        let content = content.recv().map_err(|_| io::ErrorKind::BrokenPipe)?;
        let calls_tools = content.iter().any(|block| block["type"] == "tool_use");
        let message = json!({
            "type": "message",
            "id": fresh_id("msg"),
            "role": "assistant",
            "model": request["model"],
            "stop_reason": if calls_tools { "tool_use" } else { "end_turn" },
            "usage": { "input_tokens": 10, "output_tokens": 10 },
            "content": content,
        });
        if request["stream"] == true {
            connection.respond("200 OK", "text/event-stream", &event_stream(message))
        } else {
            connection.respond("200 OK", "application/json", &message.to_string())
        }
    })
}

/// Unique in this process, so that a resumed conversation never meets an id twice.
pub fn fresh_id(prefix: &str) -> String {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{:016}", ISSUED.fetch_add(1, Ordering::Relaxed))
}

/// The items of a list, and none for anything else.
pub fn blocks(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The text of some content, which is either a string or a list of blocks.
pub fn text(content: &Value) -> String {
    let parts = blocks(content).iter().map(|block| &block["text"]);
    let parts: Vec<_> = parts.chain([content]).filter_map(Value::as_str).collect();
    parts.join("\n")
}

fn event_stream(mut message: Value) -> String {
    let mut stream = String::new();
    let mut emit = |kind: &str, mut data: Value| {
        data["type"] = kind.into();
        stream += &format!("event: {kind}\ndata: {data}\n\n");
    };
    let content = std::mem::replace(&mut message["content"], json!([]));
    let ending = json!({ "stop_reason": message["stop_reason"].take() });
    emit("message_start", json!({ "message": message }));
    for (index, block) in blocks(&content).iter().enumerate() {
        let (empty, delta) = split(block.clone());
        let opening = json!({ "index": index, "content_block": empty });
        emit("content_block_start", opening);
        emit("content_block_delta", json!({ "index": index, "delta": delta }));
        emit("content_block_stop", json!({ "index": index }));
    }
    emit("message_delta", json!({ "delta": ending, "usage": message["usage"] }));
    emit("message_stop", json!({}));
    stream
}

/// A streamed block opens empty, and a delta fills it.
fn split(mut block: Value) -> (Value, Value) {
    let delta = if block["type"] == "tool_use" {
        let input = std::mem::replace(&mut block["input"], json!({}));
        json!({ "type": "input_json_delta", "partial_json": input.to_string() })
    } else {
        let text = std::mem::replace(&mut block["text"], json!(""));
        json!({ "type": "text_delta", "text": text })
    };
    (block, delta)
}
