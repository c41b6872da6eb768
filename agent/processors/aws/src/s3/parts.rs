//! Uploads in parts. The state holds each upload under its item's id, and each finished part under a key of its own.

use std::io::{self, Read, Seek, SeekFrom};
use std::time::Instant;

use quick_xml::escape::escape;
use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_http::client::Body;
use weir_http::{Headers, Method};

use super::checksum::Checksum;
use super::{Object, S3};
use crate::client::Call;
use crate::fault::Answered;
use crate::wire::{whole_answer, xml, xml_text};

const MOST_PARTS: u64 = 10_000;
const UPLOAD_KEY: &str = "upload.1/";

#[derive(Serialize, Deserialize)]
struct Upload {
    object: Object,
    region: String,
    id: String,
    part_size: u64,
    checksum: String,
    /// In seconds since 1970.
    begun: i64,
}

struct Part {
    content: Content,
    start: u64,
    size: u64,
}

impl Body for Part {
    fn size(&self) -> u64 {
        self.size
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        let mut reader = self.content.seekable()?;
        reader.seek(SeekFrom::Start(self.start))?;
        Ok(Box::new(reader.take(self.size)))
    }
}

pub struct Uploads {
    pub state: State,
    pub part_size: u64,
    pub checksum: Checksum,
    pub longest_life: Duration,
    pub sweep_interval: Duration,
    pub swept: Option<Instant>,
}

impl Uploads {
    /// Goes on where the last attempt for this item ended. `headers` are the object's; so are those returned.
    pub fn send(&self, s3: &mut S3, object: &Object, headers: Headers, item: &mut Item) -> Answered<Headers> {
        let key = format!("{UPLOAD_KEY}{}", item.id());
        let upload = match self.state.get::<Upload>(&key)? {
            // The key is not compared: one that holds the time differs at each attempt.
            Some(upload) if upload.object.bucket == object.bucket && upload.checksum == self.checksum.to_string() => {
                upload
            }
            stale => {
                stale.into_iter().for_each(|stale| self.abort(s3, &key, &stale));
                self.forget(&key);
                let upload = self.begin(s3, object, headers, item.len())?;
                self.state.set(&key, &upload);
                upload
            }
        };
        match self.finish(s3, &key, &upload, item) {
            Ok(headers) => {
                self.forget(&key);
                item.set("s3.uploadId", &upload.id);
                item.set("s3.key", &upload.object.key);
                item.set("s3.url", s3.url(&upload.object));
                Ok(headers)
            }
            Err(mut fault) => {
                let is_lost = matches!(&*fault.code, "NoSuchUpload" | "InvalidPart");
                if is_lost || fault.is_of_item() {
                    self.abort(s3, &key, &upload);
                }
                if is_lost {
                    fault.error = Error::unavailable(fault.error).context("the upload starts again");
                }
                Err(fault)
            }
        }
    }

    fn begin(&self, s3: &mut S3, object: &Object, mut headers: Headers, size: u64) -> Answered<Upload> {
        let checksum = self.checksum.to_string();
        if self.checksum != Checksum::None {
            headers.add("x-amz-checksum-algorithm", &checksum);
        }
        let call = Call { headers, body: Some(&""), ..s3.call(Method::POST, object, &[("uploads", "")]) };
        let text = s3.aws.text(&call)?;
        Ok(Upload {
            id: xml_text(xml(&text, "InitiateMultipartUploadResult")?.root(), "UploadId").to_owned(),
            object: object.clone(),
            region: s3.aws.region.clone(),
            part_size: self.part_size.max(size.div_ceil(MOST_PARTS)),
            checksum,
            begun: s3.aws.now().as_second(),
        })
    }

    fn finish(&self, s3: &mut S3, key: &str, upload: &Upload, item: &Item) -> Answered<Headers> {
        let mut list = String::from("<CompleteMultipartUpload>");
        for number in 1..=item.len().div_ceil(upload.part_size) {
            let part_key = format!("part.{key}/{number}");
            let receipt = match self.state.get::<String>(&part_key)? {
                Some(receipt) => receipt,
                None => self.send_part(s3, upload, number, item)?,
            };
            self.state.set(&part_key, &receipt);
            list += &format!("<Part><PartNumber>{number}</PartNumber>{receipt}</Part>");
        }
        list += "</CompleteMultipartUpload>";
        let mut call = Call { body: Some(&list), ..s3.call(Method::POST, &upload.object, &[("uploadId", &upload.id)]) };
        call.headers.add("Content-Type", "application/xml");
        let mut response = s3.aws.send(&call)?;
        let text = whole_answer(&mut response)?;
        // S3 answers 200 before it knows the outcome.
        let answer =
            xml(&text, "CompleteMultipartUploadResult").map_err(|_| s3.aws.fault(&response, text.as_bytes()))?;
        response.headers.set("ETag", xml_text(answer.root(), "ETag"));
        Ok(response.headers)
    }

    /// Returns what the list of parts must say of it.
    fn send_part(&self, s3: &mut S3, upload: &Upload, number: u64, item: &Item) -> Answered<String> {
        let start = (number - 1) * upload.part_size;
        let part = Part { content: item.content(), start, size: upload.part_size.min(item.len() - start) };
        let parameters = [("partNumber", &*number.to_string()), ("uploadId", &upload.id)];
        let mut call = Call { body: Some(&part), ..s3.call(Method::PUT, &upload.object, &parameters) };
        let mut receipt = String::new();
        if let Some(sum) = self.checksum.of(&part)? {
            receipt = format!("<Checksum{0}>{sum}</Checksum{0}>", self.checksum);
            call.headers.add(self.checksum.header(), sum);
        }
        let mut response = s3.aws.send(&call)?;
        response.discard();
        let tag = response.headers.get("ETag").ok_or_else(|| Error::unavailable("the answer to a part has no ETag"))?;
        Ok(format!("<ETag>{}</ETag>{receipt}", escape(tag)))
    }

    /// Aborts, if it is time to, the old uploads whose items went elsewhere.
    pub fn sweep(&mut self, s3: &mut S3) {
        if self.swept.is_some_and(|swept| swept.elapsed() < self.sweep_interval) {
            return;
        }
        self.swept = Some(Instant::now());
        for key in self.state.keys().iter().filter(|key| key.starts_with(UPLOAD_KEY)) {
            if let Ok(Some(upload)) = self.state.get::<Upload>(key)
                && s3.aws.now().as_second().abs_diff(upload.begun) >= self.longest_life.as_secs()
            {
                s3.aws.region.clone_from(&upload.region);
                self.abort(s3, key, &upload);
            }
        }
    }

    fn abort(&self, s3: &mut S3, key: &str, upload: &Upload) {
        let call = s3.call(Method::DELETE, &upload.object, &[("uploadId", &upload.id)]);
        if let Some(fault) = s3.aws.text(&call).err().filter(|fault| fault.code != "NoSuchUpload") {
            log::warn!("the parts of an upload to {} stay in the bucket: {}", upload.object.bucket, fault.error);
        }
        self.forget(key);
    }

    fn forget(&self, key: &str) {
        self.state.keys().iter().filter(|own| own.contains(key)).for_each(|own| self.state.remove(own));
    }
}
