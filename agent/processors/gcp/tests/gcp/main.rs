mod big_query;
mod google;
mod logins;
mod pub_sub;
mod storage;
