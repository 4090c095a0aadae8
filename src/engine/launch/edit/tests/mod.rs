mod samples;
mod styles;
mod wanted;
