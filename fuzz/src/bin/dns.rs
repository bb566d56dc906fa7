//! A query to the jail's name server.
#![no_main]

use std::net::Ipv4Addr;

#[path = "../../../crates/skilljail-jail/src/linux/dns/wire.rs"]
#[allow(dead_code)]
mod wire;

use wire::{A, Question};

libfuzzer_sys::fuzz_target!(|packet: &[u8]| {
    let Some(question) = Question::parse(packet) else { return };
    // The name that is judged, written out again, is the one that was asked for.
    let labels = question.name.split('.').filter(|_| !question.name.is_empty());
    let name = labels.flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
    let asked: Vec<u8> = name.chain([0]).chain(question.kind.to_be_bytes()).collect();
    assert!(packet[12..].starts_with(&asked), "{:?}", question.name);

    let end = 12 + asked.len() + 2;
    for address in [None, Some(Ipv4Addr::new(192, 0, 2, 1))] {
        let answer = question.answer(address);
        let record = address.filter(|_| question.kind == A);
        assert_eq!((&answer[..2], &answer[12..end]), (&packet[..2], &packet[12..end]));
        assert_eq!(answer.len(), end + 16 * usize::from(answer[7]));
        assert!(record.map_or(answer[7] == 0, |record| answer.ends_with(&record.octets())));
        assert!(answer.len() <= 512, "too long for a datagram");
        assert!(Question::parse(&answer).is_none(), "it would answer its own answer");
    }
});
