//! The decision alone: a review's bytes in, an answer's bytes out.

use std::time::Duration;

use criterion::Criterion;

use crate::fixtures::{Job, STANDARD, Shape};

pub fn run() {
    let mut criterion =
        Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    for shape in [Shape { nodes: 50, ..STANDARD }, STANDARD, Shape { nodes: 50_000, ..STANDARD }] {
        let world = shape.world();
        for job in Job::ALL {
            let reviews = shape.reviews(job, &world);
            let mut reviews = reviews.iter().cycle();
            criterion.bench_function(&format!("{}/{}", job.name(), shape.nodes), |bencher| {
                bencher.iter(|| {
                    let review = reviews.next().unwrap();
                    if job == Job::Mutate { world.0.mutate(review) } else { world.0.validate(review) }.unwrap()
                });
            });
        }
    }
}
