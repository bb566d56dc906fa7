//! What one `approve` command covers.

use skilljail_store::approval::Offer;

/// The skills to approve, and a line for each that is left out, with the reason.
#[derive(Default)]
pub struct Batch {
    pub offers: Vec<Offer>,
    pub skipped: Vec<String>,
}
