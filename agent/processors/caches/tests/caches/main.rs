mod duplicates;
mod nifi;
mod records;
mod redis;
mod signals;
mod support;
mod values;
