mod compactness;
mod damage;
mod full_disk;
mod model;
mod samples;
mod support;
mod usage;
