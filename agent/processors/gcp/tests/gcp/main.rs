mod big_query;
mod emulator;
mod google;
mod logins;
mod pub_sub;
mod storage;
