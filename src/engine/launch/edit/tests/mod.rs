mod samples;
mod styles;
mod trials;
mod wanted;
