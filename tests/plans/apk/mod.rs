mod alpine;
mod input;
mod real_apk;
mod rig;
mod rules;
